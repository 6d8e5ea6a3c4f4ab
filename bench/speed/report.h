/* bsvd-speed's table and JSON. */
#ifndef BSVD_SPEED_REPORT_H
#define BSVD_SPEED_REPORT_H

#include "measure.h"

void speed_report_begin(report *r, const machine *m, const common_options *o);
void speed_report_add(report *r, const speed_case *c);

#endif
