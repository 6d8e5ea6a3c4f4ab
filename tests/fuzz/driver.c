/* Stands in for libFuzzer: PROGRAM COUNT [FILE...] runs a target on COUNT inputs, the same ones
 * every time. They are the files with a few bytes changed or, without files, random bytes. */
#include "fuzz.h"
#include "support/random.h"

#include <string.h>

enum { MOST_BYTES = 4096, RANDOM_BYTES = 256, HEAD_BYTES = 80, MOST_EDITS = 3 };

typedef struct input {
    uint8_t bytes[MOST_BYTES];
    size_t size;
} input;

static void load(input *x, const char *path) {
    FILE *file = fopen(path, "rb");
    insist(file, "%s cannot be opened", path);
    x->size = fread(x->bytes, 1, MOST_BYTES - MOST_EDITS, file);
    fclose(file);
}

/* A file's structure is in its head. A byte copied from there is likely to mean something. */
static void edit(input *x, rng *random) {
    if (x->size == 0)
        return;
    const int64_t head = x->size < HEAD_BYTES ? (int64_t)x->size : HEAD_BYTES;
    const size_t at = (size_t)rng_below(random, head);
    const uint8_t byte =
        rng_below(random, 2) ? x->bytes[rng_below(random, head)] : (uint8_t)rng_bits(random);
    switch (rng_below(random, 5)) {
    case 0:
        x->size = (size_t)rng_below(random, (int64_t)x->size);
        break;
    case 1:
        memmove(x->bytes + at, x->bytes + at + 1, --x->size - at);
        break;
    case 2:
        memmove(x->bytes + at + 1, x->bytes + at, x->size++ - at);
        x->bytes[at] = byte;
        break;
    default:
        x->bytes[at] = byte;
    }
}

int main(int argc, char **argv) {
    const long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    if (count <= 0) {
        fprintf(stderr, "usage: %s COUNT [FILE...]\n", argv[0]);
        return EXIT_FAILURE;
    }
    for (long i = 0; i < count; i++) {
        rng random = rng_new(0, (uint64_t)i);
        input x;
        if (argc > 2) {
            load(&x, argv[2 + i % (argc - 2)]);
            for (int64_t edits = rng_below(&random, MOST_EDITS + 1); edits > 0; edits--)
                edit(&x, &random);
        } else {
            for (x.size = 0; x.size < RANDOM_BYTES; x.size++)
                x.bytes[x.size] = (uint8_t)rng_bits(&random);
        }
        LLVMFuzzerTestOneInput(x.bytes, x.size);
    }
    printf("%ld inputs passed\n", count);
    return EXIT_SUCCESS;
}
