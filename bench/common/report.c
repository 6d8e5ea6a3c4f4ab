#include "report.h"

#include <err.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* It rises when a key goes or changes its meaning, as does FORMAT in pyspeed/reports.py. */
enum { FORMAT = 1 };

const char *const OUTCOME_NAMES[OUTCOME_COUNT] = {"passed", "refused", "failed", "missed"};

json_t *number_or_null(double x) {
    if (x == trunc(x) && fabs(x) < 0x1p53)
        return json_integer((json_int_t)x);
    return isnan(x) ? json_null() : json_real(fmin(x, DBL_MAX));
}

json_t *text_or_null(const char *text) {
    json_t *string = text && *text ? json_string(text) : json_null();
    if (string || !text)
        return string;
    char *ascii = strdupa(text);
    for (char *c = ascii; *c; c++)
        if (*c & 0x80)
            *c = '?';
    return json_string(ascii);
}

/* Writes the keys and values of an object, without its braces, and frees it. */
static void write_members(const report *r, const char *before, json_t *object, const char *after) {
    if (!object)
        errx(EXIT_RUN_FAILED, "out of memory for the report");
    if (r->json) {
        fputs(before, r->json);
        json_dumpf(object, r->json, JSON_EMBED | JSON_REAL_PRECISION(6));
        fputs(after, r->json);
    }
    json_decref(object);
}

void report_begin(report *r, const machine *m, const common_options *o, json_t *heading) {
    json_t *devices = json_array();
    for (const device *d = m->devices; d < m->devices + m->count; d++)
        json_array_append_new(devices, json_pack("{ss so}", "name", d->name, "description",
                                                 text_or_null(d->description)));
    json_t *all = json_pack("{ss si ss sI so so}", "program", r->program, "format", FORMAT,
                            "version", bsvd_version(), "seed", (json_int_t)o->seed, "devices",
                            devices, "no_gpu", text_or_null(m->no_gpu));
    json_object_update_new(all, heading);
    write_members(r, "{", all, ", ");
    if (r->json)
        fprintf(r->json, "\"%s\": [", r->entries);
    if (!prints_table(r))
        return;
    printf("bsvd %s on", bsvd_version());
    for (int d = 0; d < m->count; d++)
        printf("%s %s (%s)", d ? "," : "", m->devices[d].name, m->devices[d].description);
    if (o->family_count > 0)
        printf("; seed %" PRId64, o->seed);
    putchar('\n');
    if (m->no_gpu[0])
        printf("No GPU: %s\n", m->no_gpu);
}

void report_add(report *r, outcome result, json_t *entry) {
    r->tally[result]++;
    write_members(r, r->count++ == 0 ? "\n{" : ",\n{", entry, "}");
    fflush(stdout);
}

int report_end(report *r) {
    json_t *tally = json_object();
    for (int o = 0; o < OUTCOME_COUNT; o++)
        json_object_set_new(tally, OUTCOME_NAMES[o], json_integer(r->tally[o]));
    write_members(r, "\n], ", tally, "}\n");
    if (prints_table(r)) {
        printf("\n%" PRId64 " of %" PRId64 " %s passed", r->tally[PASSED], r->count, r->entries);
        for (int o = OUTCOME_COUNT - 1; o > PASSED; o--)
            if (r->tally[o] > 0)
                printf(", %" PRId64 " %s", r->tally[o], OUTCOME_NAMES[o]);
        puts(".");
    }
    const bool written = fflush(stdout) == 0 && !ferror(stdout);
    if (!written)
        warnx("could not write the report");
    if (r->tally[MISSED] > 0)
        return EXIT_MISSED;
    if (r->tally[FAILED] > 0 || !written)
        return EXIT_RUN_FAILED;
    return r->tally[REFUSED] > 0 ? EXIT_BAD_INPUT : 0;
}

void print_number(int width, double x) {
    const int decimals = (x < 99.95) + (x < 9.995) + (x < 0.9995) + (x < 0.09995);
    if (isnan(x))
        printf("%*s", width, "-");
    else if (x >= 1e6)
        printf("%*.1e", width, x);
    else
        printf("%*.*f", width, decimals, x);
}
