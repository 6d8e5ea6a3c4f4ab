/* Decides whether the XLA at hand lays out its structs as abi.h says. */
#ifndef BSVD_XLA_HANDSHAKE_H
#define BSVD_XLA_HANDSHAKE_H

#include <stdbool.h>

#include "xla/abi.h"

/* Returns whether the frame was XLA's question about the handler, and not a call. XLA asks when the
 * handler is registered. One with other layouts gets no answer, and so refuses the handler. */
bool bsvd_xla_answer_metadata(const xla_frame *frame, uint32_t traits);

/* Buffers come only with a call. */
bool bsvd_xla_knows_buffers(const xla_buffers *all);

#endif
