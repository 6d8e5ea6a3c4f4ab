/* Stands for an XLA whose c_api.h a test has changed. It registers the CPU handler of the library
 * in argv[1], asks for the singular value of the matrix (3 4), and prints what came of both. */
#include "c_api.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define SIZE_OF(name) .struct_size = XLA_FFI_##name##_STRUCT_SIZE

static XLA_FFI_Error *print_error(XLA_FFI_Error_Create_Args *error) {
    puts(error->message);
    return (XLA_FFI_Error *)stdout;
}

static const XLA_FFI_Api API = {SIZE_OF(Api),
                                .api_version = {SIZE_OF(Api_Version),
                                                .major_version = XLA_FFI_API_MAJOR,
                                                .minor_version = XLA_FFI_API_MINOR},
                                .XLA_FFI_Error_Create = print_error};

static const XLA_FFI_CallFrame EMPTY = {SIZE_OF(CallFrame), .api = &API, .args = {SIZE_OF(Args)},
                                        .rets = {SIZE_OF(Rets)}, .attrs = {SIZE_OF(Attrs)}};

static XLA_FFI_Api_Version ask_version(XLA_FFI_Handler *handler) {
    XLA_FFI_Metadata metadata = {SIZE_OF(Metadata), .api_version = {SIZE_OF(Api_Version)}};
    XLA_FFI_Metadata_Extension question = {
        .extension_base = {SIZE_OF(Metadata_Extension), .type = XLA_FFI_Extension_Metadata},
        .metadata = &metadata};
    XLA_FFI_CallFrame frame = EMPTY;
    frame.extension_start = &question.extension_base;
    handler(&frame);
    return metadata.api_version;
}

static void call(XLA_FFI_Handler *handler) {
    float entries[] = {3, 4}, value = 0;
    XLA_FFI_Buffer a = {SIZE_OF(Buffer), .dtype = XLA_FFI_DataType_F32, .data = entries, .rank = 2,
                        .dims = (int64_t[]){1, 2}};
    XLA_FFI_Buffer s = a;
    s.data = &value;
    s.rank = 1;
    XLA_FFI_CallFrame frame = EMPTY;
    frame.args.size = frame.rets.size = 1;
    frame.args.args = (void *[]){&a};
    frame.rets.rets = (void *[]){&s};

    XLA_FFI_ByteSpan operation = {"bsvd_svd", strlen("bsvd_svd")};
    XLA_FFI_Scalar present = {XLA_FFI_DataType_S64, &(int64_t){5}},
                   zero = {XLA_FFI_DataType_S64, &(int64_t){0}},
                   real_zero = {XLA_FFI_DataType_F64, &(double){0}};
    const struct {
        const char *name;
        void *item;
    } given[] = {{"operation", &operation}, {"present", &present}, {"batch_dims", &zero},
                 {"flags", &zero},          {"max_sweeps", &zero}, {"tie_rtol", &real_zero},
                 {"pinv_rtol", &real_zero}};
    enum { COUNT = sizeof given / sizeof *given };
    XLA_FFI_AttrType kinds[COUNT];
    XLA_FFI_ByteSpan spans[COUNT], *names[COUNT];
    void *items[COUNT];
    for (int i = 0; i < COUNT; i++) {
        items[i] = given[i].item;
        kinds[i] = items[i] == &operation ? XLA_FFI_AttrType_STRING : XLA_FFI_AttrType_SCALAR;
        spans[i] = (XLA_FFI_ByteSpan){given[i].name, strlen(given[i].name)};
        names[i] = &spans[i];
    }
    frame.attrs = (XLA_FFI_Attrs){SIZE_OF(Attrs), .size = COUNT, .types = kinds, .names = names,
                                  .attrs = items};
    if (!handler(&frame))
        printf("%g\n", value);
}

int main(int argc, char **argv) {
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library)
        return 2;
    XLA_FFI_Handler *handler = (XLA_FFI_Handler *)dlsym(library, "bsvd_xla_cpu");
    const XLA_FFI_Api_Version version = ask_version(handler);
    printf("%d.%d\n", version.major_version, version.minor_version);
    if (version.minor_version > 0)
        call(handler);
    return 0;
}
