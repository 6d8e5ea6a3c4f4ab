/* The part of XLA's foreign function interface that the handler uses, declared here so that the
 * library builds without jaxlib. A struct that XLA has appended to is cut off after the last field
 * that we touch. These layouts hold from XLA_FIRST_MINOR, as JAX 0.6.2 has it, to XLA_LAST_MINOR.
 * XLA has inserted and removed fields within major version 0, so handshake.c checks what it can.
 * tests/python/test_jax_abi.py compares every offset and constant with jaxlib's header. */
#ifndef BSVD_XLA_ABI_H
#define BSVD_XLA_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { XLA_MAJOR = 0, XLA_FIRST_MINOR = 1, XLA_LAST_MINOR = 6 };
enum { XLA_S32 = 4, XLA_S64 = 5, XLA_U8 = 6, XLA_F16 = 10, XLA_F32 = 11, XLA_F64 = 12 };
enum { XLA_BF16 = 16 };
enum { XLA_INVALID_ARGUMENT = 3, XLA_RESOURCE_EXHAUSTED = 8, XLA_FAILED_PRECONDITION = 9 };
enum { XLA_SCALAR_ATTRIBUTE = 3, XLA_STRING_ATTRIBUTE = 4 };
enum { XLA_METADATA_EXTENSION = 1 };
enum { XLA_CAN_BE_CAPTURED = 1 };

/* XLA owns it once the handler has returned it. NULL is success. */
typedef struct xla_error xla_error;

/* Most structs open with this. */
typedef struct xla_head {
    size_t size;
    struct xla_extension *extension;
} xla_head;

/* ---- What XLA asks of a handler when it is registered ---- */

typedef struct xla_version {
    xla_head head;
    int major, minor;
} xla_version;

typedef struct xla_metadata {
    size_t size;
    xla_version version;
    uint32_t traits;
} xla_metadata;

typedef struct xla_extension {
    size_t size;
    int kind;
    struct xla_extension *next;
    xla_metadata *metadata; /* only with XLA_METADATA_EXTENSION */
} xla_extension;

/* ---- What a handler can ask of XLA ---- */

typedef struct xla_error_request {
    xla_head head;
    const char *message;
    int code;
} xla_error_request;

typedef struct xla_stream_request {
    xla_head head;
    void *invocation;
    void *stream;
} xla_stream_request;

typedef struct xla_device_request {
    xla_head head;
    void *invocation;
    int32_t device;
} xla_device_request;

typedef struct xla_services {
    xla_head head;
    xla_version version;
    const void *internal;
    xla_error *(*make_error)(xla_error_request *);
    void (*unused_before_stream[3])(void);
    xla_error *(*get_stream)(xla_stream_request *);
    void (*unused_before_device[12])(void);
    xla_error *(*get_device)(xla_device_request *);
} xla_services;

/* ---- One call ---- */

/* Dense and row-major, as the lowering asks. */
typedef struct xla_buffer {
    xla_head head;
    int type;
    void *data;
    int64_t rank;
    const int64_t *sizes;
} xla_buffer;

typedef struct xla_buffers {
    xla_head head;
    int64_t count;
    const int *kinds;
    const xla_buffer *const *items;
} xla_buffers;

/* It has no terminating zero. */
typedef struct xla_string {
    const char *text;
    size_t length;
} xla_string;

typedef struct xla_scalar {
    int type;
    const void *value;
} xla_scalar;

typedef struct xla_attributes {
    xla_head head;
    int64_t count;
    const int *kinds;
    const xla_string *const *names;
    const void *const *items;
} xla_attributes;

typedef struct xla_frame {
    xla_head head;
    const xla_services *services;
    void *invocation;
    int stage;
    xla_buffers operands, results;
    xla_attributes attributes;
} xla_frame;

#endif
