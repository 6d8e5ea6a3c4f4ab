#include "json.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* It rises when a key goes or changes its meaning, as does FORMAT in pyspeed/reports.py. */
enum { FORMAT = 1 };

static FILE *stream;

/* Whether the next value is the first of its object or array. */
static bool at_start = true;

static void put_key(const char *key) {
    if (!at_start)
        fputs(", ", stream);
    at_start = false;
    if (key)
        fprintf(stream, "\"%s\": ", key);
}

void open_nested(const char *key, const char *bracket) {
    put_key(key);
    fputs(bracket, stream);
    at_start = true;
}

void close_nested(const char *bracket) {
    fputs(bracket, stream);
    at_start = false;
}

/* The length of the well-formed UTF-8 character at `c`, or 0. */
static int character_length(const unsigned char *c) {
    if (*c < 0x80)
        return 1;
    const int length = *c < 0xc2 || *c > 0xf4 ? 0 : *c < 0xe0 ? 2 : *c < 0xf0 ? 3 : 4;
    const int lowest = *c == 0xe0 ? 0xa0 : *c == 0xf0 ? 0x90 : 0x80;
    const int highest = *c == 0xed ? 0x9f : *c == 0xf4 ? 0x8f : 0xbf;
    for (int i = 1; i < length; i++)
        if (c[i] < (i == 1 ? lowest : 0x80) || c[i] > (i == 1 ? highest : 0xbf))
            return 0;
    return length;
}

void put_text(const char *key, const char *text) {
    put_key(key);
    if (!text || !*text) {
        fputs("null", stream);
        return;
    }
    fputc('"', stream);
    for (const unsigned char *c = (const unsigned char *)text; *c;) {
        const int length = character_length(c);
        if (length == 0 || *c < ' ')
            fprintf(stream, "\\u%04x", length == 0 ? 0xfffd : *c);
        else
            fprintf(stream, "%s%.*s", strchr("\"\\", *c) ? "\\" : "", length, (const char *)c);
        c += length > 0 ? length : 1;
    }
    fputc('"', stream);
}

void put_integer(const char *key, int64_t value) {
    put_key(key);
    fprintf(stream, "%" PRId64, value);
}

void put_number(const char *key, double value) {
    put_key(key);
    if (isnan(value))
        fputs("null", stream);
    else
        fprintf(stream, "%.6g", fmin(value, DBL_MAX));
}

void open_line(void) {
    fputs(at_start ? "\n{" : ",\n{", stream);
    at_start = true;
}

void json_start(FILE *to, const machine *m, int64_t seed) {
    stream = to;
    open_nested(NULL, "{");
    put_text("program", PROGRAM_NAME);
    put_integer("format", FORMAT);
    put_text("version", bsvd_version());
    put_integer("seed", seed);
    open_nested("devices", "[");
    for (int d = 0; d < m->count; d++) {
        open_nested(NULL, "{");
        put_text("name", m->devices[d].name);
        put_text("description", m->devices[d].description);
        close_nested("}");
    }
    close_nested("]");
    put_text("no_gpu", m->no_gpu);
}

void json_end(const int64_t tally[OUTCOME_COUNT]) {
    close_nested("\n]");
    for (int o = 0; o < OUTCOME_COUNT; o++)
        put_integer(outcome_name((outcome)o), tally[o]);
    close_nested("}\n");
}
