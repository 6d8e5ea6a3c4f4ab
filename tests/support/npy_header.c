#include "npy_header.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORD_SIZE = 32 };

bool npy_fail(char message[NPY_MESSAGE_SIZE], const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, NPY_MESSAGE_SIZE, format, arguments);
    va_end(arguments);
    return false;
}

static bool malformed(char *message, const char *expected) {
    return npy_fail(message, "malformed .npy header: expected %s", expected);
}

/* Skips spaces, and then `token` if that is next. */
static bool accept(const char **at, const char *token) {
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, token, strlen(token)) != 0)
        return false;
    *at += strlen(token);
    return true;
}

static bool parse_string(const char **at, char word[WORD_SIZE]) {
    if (!accept(at, "'") && !accept(at, "\""))
        return false;
    const char quote = (*at)[-1];
    size_t length = 0;
    for (; **at != quote; (*at)++) {
        if (!isprint((unsigned char)**at) || length == WORD_SIZE - 1)
            return false;
        word[length++] = **at;
    }
    word[length] = '\0';
    (*at)++;
    return true;
}

static const char *refused_kind(char kind) {
    switch (kind) {
    case 'c':
        return "complex numbers";
    case 'O':
        return "pickled Python objects";
    case 'S':
    case 'U':
        return "strings";
    case 'M':
    case 'm':
        return "dates or durations";
    case 'f':
        return "extended-precision floats";
    default:
        return "elements of an unknown type";
    }
}

static bool parse_descr(const char **at, npy_header *header, char *message) {
    if (accept(at, "["))
        return npy_fail(message, "holds a structured array: save one field of it instead");
    char descr[WORD_SIZE] = "";
    if (!parse_string(at, descr) || descr[0] == '\0')
        return malformed(message, "a type such as '<f4'");
    const uint16_t one = 1;
    const bool native_is_big = *(const unsigned char *)&one == 0;
    header->big_endian = descr[0] == '>' || (descr[0] != '<' && native_is_big);

    const char *type = descr + (strchr("<>|=", descr[0]) != NULL);
    static const char *const READABLE[] = {"f2", "f4", "f8", "i1", "i2", "i4",
                                           "i8", "u1", "u2", "u4", "u8", "b1"};
    for (size_t i = 0; i < sizeof READABLE / sizeof *READABLE; i++)
        if (strcmp(type, READABLE[i]) == 0) {
            header->kind = type[0];
            header->item_size = type[1] - '0';
            return true;
        }
    return npy_fail(message, "holds %s (dtype '%s'): save it as float32 or float64",
                    refused_kind(type[0]), descr);
}

static bool parse_order(const char **at, npy_header *header, char *message) {
    header->fortran_order = accept(at, "True");
    return header->fortran_order || accept(at, "False") || malformed(message, "True or False");
}

static bool parse_shape(const char **at, npy_header *header, char *message) {
    if (!accept(at, "("))
        return malformed(message, "a shape in brackets");
    header->dims = 0;
    for (bool more = true; !accept(at, ")"); more = accept(at, ",")) {
        if (!more || !isdigit((unsigned char)**at))
            return malformed(message, "a shape of sizes that are 0 or more");
        if (header->dims == NPY_MAX_DIMS)
            return npy_fail(message, "has more than %d dimensions", NPY_MAX_DIMS);
        char *end;
        errno = 0;
        header->shape[header->dims++] = strtoll(*at, &end, 10);
        if (errno == ERANGE)
            return npy_fail(message, "claims an impossible size: a dimension exceeds 64 bits");
        *at = end + (*end == 'L'); /* Python 2 wrote 3L */
    }
    return true;
}

bool npy_parse_header(const char *text, npy_header *header, char message[NPY_MESSAGE_SIZE]) {
    static const struct {
        const char *key;
        bool (*parse)(const char **, npy_header *, char *);
    } FIELDS[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    enum { FIELD_COUNT = sizeof FIELDS / sizeof *FIELDS };
    const char *keys = "the keys 'descr', 'fortran_order' and 'shape'";

    if (!accept(&text, "{"))
        return malformed(message, "a dictionary");
    unsigned seen = 0;
    for (bool more = true; !accept(&text, "}"); more = accept(&text, ",")) {
        char key[WORD_SIZE];
        if (!more || !parse_string(&text, key) || !accept(&text, ":"))
            return malformed(message, "a key and its value, or the dictionary's end");
        int field = 0;
        while (field < FIELD_COUNT && strcmp(key, FIELDS[field].key) != 0)
            field++;
        if (field == FIELD_COUNT)
            return malformed(message, keys);
        if (!FIELDS[field].parse(&text, header, message))
            return false;
        seen |= 1U << field;
    }
    return seen == (1U << FIELD_COUNT) - 1 || malformed(message, keys);
}
