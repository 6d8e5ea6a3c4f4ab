/* A struct that has grown may have gained a field anywhere. So it must have the size that we know,
 * unless the size of a struct embedded in it shows that the fields before that one are in place. */
#include "xla/handshake.h"

static bool knows_question(const xla_extension *question) {
    return question->size == sizeof *question &&
           question->metadata->size >= offsetof(xla_metadata, traits) + sizeof(uint32_t) &&
           question->metadata->version.head.size == sizeof(xla_version);
}

static bool knows_frame(const xla_frame *frame) {
    return frame->head.size >= sizeof *frame && frame->operands.head.size == sizeof(xla_buffers) &&
           frame->results.head.size == sizeof(xla_buffers) &&
           frame->attributes.head.size == sizeof(xla_attributes);
}

/* The table grows with most minor versions. Only the version vouches for its functions' order. */
static bool knows_services(const xla_services *services) {
    return services->head.size >= sizeof *services &&
           services->version.head.size == sizeof(xla_version) &&
           services->version.major == XLA_MAJOR;
}

/* XLA refuses a handler that is newer than itself, and one that is older than it still serves. So
 * the answer is its own minor version, but never one whose layouts we have not seen. The releases
 * that send no services with the question all accept the first. */
static int agreed_minor(const xla_services *services) {
    if (!services)
        return XLA_FIRST_MINOR;
    return services->version.minor < XLA_LAST_MINOR ? services->version.minor : XLA_LAST_MINOR;
}

/* To refuse with a message of our own would take a function from the very structs in doubt. Without
 * an answer the version stays 0.0, which XLA reports as incompatible. */
bool bsvd_xla_answer_metadata(const xla_frame *frame, uint32_t traits) {
    const xla_extension *question = frame->head.extension;
    if (!question || question->kind != XLA_METADATA_EXTENSION)
        return false;
    if (knows_question(question) && knows_frame(frame) &&
        (!frame->services || knows_services(frame->services))) {
        question->metadata->version.major = XLA_MAJOR;
        question->metadata->version.minor = agreed_minor(frame->services);
        question->metadata->traits = traits;
    }
    return true;
}

bool bsvd_xla_knows_buffers(const xla_buffers *all) {
    for (int64_t i = 0; i < all->count; i++)
        if (all->items[i]->head.size != sizeof(xla_buffer))
            return false;
    return true;
}
