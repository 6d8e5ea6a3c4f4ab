#include "arguments.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool usage_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", PROGRAM_NAME);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\nTry '%s --help'.\n", PROGRAM_NAME);
    va_end(arguments);
    return false;
}

bool parse_number(const char **text, range allowed, int64_t *value) {
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    errno = 0;
    *value = strtoll(*text, &end, 10);
    *text = end;
    return errno == 0 && *value >= allowed.first && *value <= allowed.last;
}

bool parse_list(const char *list, bool (*add)(const char *item, void *to), void *to) {
    char *copy = checked_alloc(1, strlen(list) + 1);
    memcpy(copy, list, strlen(list) + 1);
    bool ok = true;
    for (char *item = copy, *next; ok && item; item = next) {
        next = strchr(item, ',');
        if (next)
            *next++ = '\0';
        ok = add(item, to);
    }
    free(copy);
    return ok;
}

const option *option_find(const option *table, const char *word) {
    const size_t length = strcspn(word, "=");
    for (const option *spec = table; spec->name; spec++)
        if (strncmp(spec->name, word, length) == 0 && !spec->name[length])
            return spec;
    return NULL;
}

bool option_apply(const option *spec, const char *value) {
    if (spec->flag) {
        *spec->flag = true;
        return !value || usage_error("%s takes no value", spec->name);
    }
    if (!value)
        return usage_error("%s needs a value", spec->name);
    if (spec->add)
        return parse_list(value, spec->add, spec->to);
    if (spec->text) {
        *spec->text = value;
        return true;
    }
    const char *at = value;
    if (parse_number(&at, spec->allowed, spec->number) && !*at)
        return true;
    return usage_error("%s: expected a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                       spec->name, spec->allowed.first, spec->allowed.last, value);
}
