#include "machine.h"

#include "support/device.h"

#include <stdio.h>
#include <string.h>

static bool add_device(machine *m, const char *name, bsvd_context context) {
    if (m->count == MAX_DEVICES)
        return usage_error("--device: at most %d devices", MAX_DEVICES);
    device *added = &m->devices[m->count++];
    added->context = context;
    added->context.size = sizeof context;
    snprintf(added->name, sizeof added->name, "%s", name);
    return true;
}

static bool add_gpu(machine *m, int32_t number) {
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "cuda:%d", (int)number);
    return add_device(m, name, (bsvd_context){.backend = BSVD_CUDA, .device = number});
}

static bool add_cpu_and_gpus(machine *m, int32_t most_gpus) {
    int32_t gpus = 0;
    if (bsvd_cuda_device_count(&gpus) != BSVD_OK)
        snprintf(m->no_gpu, sizeof m->no_gpu, "%s", bsvd_last_error());
    bool ok = add_device(m, "cpu", (bsvd_context){0});
    for (int32_t number = 0; ok && number < gpus && number < most_gpus; number++)
        ok = add_gpu(m, number);
    return ok;
}

static bool add_named(const char *item, void *to) {
    if (strcmp(item, "all") == 0)
        return add_cpu_and_gpus(to, INT32_MAX);
    if (strcmp(item, "cpu") == 0)
        return add_device(to, item, (bsvd_context){0});
    if (strcmp(item, "cuda") == 0)
        return add_gpu(to, 0);
    if (strncmp(item, "cuda:", 5) == 0) {
        const char *at = item + 5;
        int64_t number;
        if (parse_number(&at, (range){0, INT32_MAX}, &number) && !*at)
            return add_gpu(to, (int32_t)number);
    }
    if (strncmp(item, "cpu:", 4) == 0)
        for (int32_t isa = 0; bsvd_isa_name(isa); isa++)
            if (strcmp(item + 4, bsvd_isa_name(isa)) == 0)
                return add_device(to, item, (bsvd_context){.isa = isa});
    return usage_error("--device: expected cpu, cpu:ISA (such as cpu:portable), cuda, cuda:N or "
                       "all, not '%s'",
                       item);
}

static bool describe_cpu(device *cpu) {
    bsvd_isa isa;
    int32_t threads;
    if (!library_succeeded(bsvd_cpu_info(&cpu->context, &isa, &threads)))
        return false;
    snprintf(cpu->description, sizeof cpu->description, "%s, %d thread%s", bsvd_isa_name(isa),
             (int)threads, threads == 1 ? "" : "s");
    return true;
}

static bool describe_gpu(device *gpu) {
    int32_t gpus;
    if (!library_succeeded(bsvd_cuda_device_count(&gpus)))
        return false;
    if (gpu->context.device >= gpus)
        return device_fail("there is no such GPU: this machine has %d", (int)gpus);
    return device_name(&gpu->context, gpu->description, sizeof gpu->description);
}

int machine_open(const choices *o, machine *out) {
    memset(out, 0, sizeof *out);
    if (!(o->device ? parse_list(o->device, add_named, out) : add_cpu_and_gpus(out, 1)))
        return EXIT_BAD_INPUT;
    for (device *d = out->devices; d < out->devices + out->count; d++) {
        const bool is_gpu = d->context.backend == BSVD_CUDA;
        d->context.threads = is_gpu ? 0 : (int32_t)o->threads;
        if (!(is_gpu ? describe_gpu(d) : describe_cpu(d))) {
            fprintf(stderr, "%s: cannot run on %s: %s\n", PROGRAM_NAME, d->name, device_error());
            return EXIT_RUN_FAILED;
        }
        if (is_gpu && !out->peer_gpu)
            out->peer_gpu = d;
    }
    return 0;
}
