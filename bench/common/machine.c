#include "machine.h"

#include "support/device.h"

#include <err.h>
#include <string.h>

static void add_device(machine *m, const char *name, bsvd_context context) {
    device *added = &m->devices[next_index("--device", &m->count)];
    added->context = context;
    added->context.size = sizeof context;
    snprintf(added->name, sizeof added->name, "%s", name);
}

static void add_gpu(machine *m, int32_t number) {
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "cuda:%d", (int)number);
    add_device(m, name, (bsvd_context){.backend = BSVD_CUDA, .device = number});
}

static void add_cpu_and_gpus(machine *m, int32_t most_gpus) {
    int32_t gpus = 0;
    if (bsvd_cuda_device_count(&gpus) != BSVD_OK)
        snprintf(m->no_gpu, sizeof m->no_gpu, "%s", bsvd_last_error());
    add_device(m, "cpu", (bsvd_context){0});
    for (int32_t number = 0; number < gpus && number < most_gpus; number++)
        add_gpu(m, number);
}

static bsvd_isa isa_named(const char *item) {
    for (int32_t isa = 0; bsvd_isa_name(isa); isa++)
        if (strncmp(item, "cpu:", 4) == 0 && strcmp(item + 4, bsvd_isa_name(isa)) == 0)
            return isa;
    usage_error("--device: expected cpu, cpu:ISA (such as cpu:portable), cuda, cuda:N or all, not "
                "'%s'",
                item);
}

static void add_named(const char *item, void *to) {
    if (strcmp(item, "all") == 0)
        add_cpu_and_gpus(to, INT32_MAX);
    else if (strcmp(item, "cpu") == 0)
        add_device(to, item, (bsvd_context){0});
    else if (strcmp(item, "cuda") == 0)
        add_gpu(to, 0);
    else if (strncmp(item, "cuda:", 5) == 0)
        add_gpu(to, (int32_t)parse_number("--device", item + 5, 0, INT32_MAX));
    else
        add_device(to, item, (bsvd_context){.isa = isa_named(item)});
}

static bool open_cpu(device *cpu, int32_t threads) {
    bsvd_isa isa;
    cpu->context.threads = threads;
    if (!library_succeeded(bsvd_cpu_info(&cpu->context, &isa, &cpu->threads)))
        return false;
    snprintf(cpu->description, sizeof cpu->description, "%s, %d thread%s", bsvd_isa_name(isa),
             (int)cpu->threads, cpu->threads == 1 ? "" : "s");
    return true;
}

static bool open_gpu(device *gpu) {
    int32_t gpus;
    if (!library_succeeded(bsvd_cuda_device_count(&gpus)))
        return false;
    if (gpu->context.device >= gpus)
        return device_fail("there is no such GPU: this machine has %d", (int)gpus);
    return device_name(&gpu->context, gpu->description, sizeof gpu->description);
}

void cannot_run_on(const device *on) {
    errx(EXIT_RUN_FAILED, "cannot run on %s: %s", on->name, device_error());
}

void machine_open(const common_options *o, machine *m) {
    if (o->devices)
        parse_list(o->devices, add_named, m);
    else
        add_cpu_and_gpus(m, 1);
    int gpus = 0;
    for (device *d = m->devices; d < m->devices + m->count; d++) {
        if (!(is_gpu(d) ? open_gpu(d) : open_cpu(d, (int32_t)o->threads)) ||
            !device_name(&d->context, d->model, sizeof d->model))
            cannot_run_on(d);
        d->runs_gpu_peers = is_gpu(d) && gpus++ == 0;
    }
}

bool buffer_reserve(const device *on, buffer *b, size_t bytes) {
    if (b->memory && bytes <= b->bytes)
        return true;
    device_free(&on->context, b->memory);
    *b = (buffer){device_alloc(&on->context, bytes + ALIGNMENT), NULL, bytes};
    if (!b->memory)
        return false;
    b->start = (char *)b->memory + -(uintptr_t)b->memory % ALIGNMENT;
    /* The host maps a page when it is first written, which must not be timed. */
    return device_fill(&on->context, b->start, 0x5a, bytes);
}
