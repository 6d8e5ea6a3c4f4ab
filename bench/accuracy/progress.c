#include "progress.h"

#include "common/report.h"
#include "support/clock.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static struct {
    double batch, batches;
    char label[128];
    double due;
    bool terminal, on_screen;
} state;

void progress_start(double batches) {
    state.batches = batches;
    state.terminal = isatty(STDERR_FILENO);
    state.due = clock_seconds() + (state.terminal ? 1 : 10);
}

void progress_next_batch(const char *input, const matrices *a) {
    snprintf(state.label, sizeof state.label, "[%.0f/%.0f] %.28s %" PRId64 "x%" PRId64 " %s",
             ++state.batch, state.batches, basename(input), a->rows, a->cols,
             a->dtype ? dtype_name(a->dtype) : "");
}

void progress_stage(const char *stage, double done) {
    const double now = clock_seconds();
    if (now < state.due)
        return;
    progress_clear();
    fprintf(stderr, "%s: %s", state.label, stage);
    if (done > 0)
        fprintf(stderr, " %.0f%%", 100 * done);
    if (!state.terminal)
        fputc('\n', stderr);
    state.on_screen = state.terminal;
    state.due = now + (state.terminal ? 0.1 : 10);
}

void progress_clear(void) {
    if (state.on_screen)
        fputs("\r\033[K", stderr);
    state.on_screen = false;
}
