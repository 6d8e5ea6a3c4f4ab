/* Reading the structs that may grow. Each reader gives a checked copy at this release's size. */
#ifndef BSVD_API_SETTINGS_H
#define BSVD_API_SETTINGS_H

#include "bsvd.h"

bsvd_code bsvd_read_context(const bsvd_context *given, bsvd_context *context);
bsvd_code bsvd_read_options(const bsvd_options *given, bsvd_options *options);

#endif
