#include "transfer.h"

#include "support/device.h"

enum { POOLED_BYTES = 1 << 20, POOLED_BLOCKS = 64 };

static struct {
    void *memory;
    bool taken;
} pool[POOLED_BLOCKS];

static void *allocate(const bsvd_context *context, size_t bytes) {
    void *memory = device_alloc(context, bytes);
    require(memory, "allocating %zu bytes: %s", bytes, device_error());
    return memory;
}

void *memory_take(const bsvd_context *context, size_t bytes, bool exact) {
    const bool pooled =
        context->backend == BSVD_CUDA && context->device == 0 && !exact && bytes <= POOLED_BYTES;
    for (int slot = 0; pooled && slot < POOLED_BLOCKS; slot++) {
        if (pool[slot].taken)
            continue;
        if (!pool[slot].memory)
            pool[slot].memory = allocate(context, POOLED_BYTES);
        pool[slot].taken = true;
        return pool[slot].memory;
    }
    return allocate(context, bytes);
}

void memory_give(const bsvd_context *context, void *memory) {
    for (int slot = 0; slot < POOLED_BLOCKS; slot++) {
        if (pool[slot].memory == memory) {
            pool[slot].taken = false;
            return;
        }
    }
    device_free(context, memory);
}

void upload(const bsvd_context *context, void *to, const void *host, size_t bytes) {
    require(device_upload(context, to, host, bytes), "uploading: %s", device_error());
}

void upload_repeated(const bsvd_context *context, void *to, const void *host, size_t bytes,
                     size_t times) {
    const size_t all = bytes * times;
    upload(context, to, host, bytes);
    for (size_t done = bytes; done < all; done *= 2)
        require(device_copy(context, (char *)to + done, to, done < all - done ? done : all - done),
                "copying: %s", device_error());
}

void download(const bsvd_context *context, void *host, const void *from, size_t bytes) {
    require(device_download(context, host, from, bytes), "downloading: %s", device_error());
}
