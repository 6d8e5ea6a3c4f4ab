#include "save.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char *text;
static size_t length;
static FILE *stream; /* a target that is written in place; or NULL */
static char target[PATH_MAX], temporary[PATH_MAX + 32];

static bool is_open_as(int descriptor, const struct stat *file) {
    struct stat other;
    return fstat(descriptor, &other) == 0 && other.st_dev == file->st_dev &&
           other.st_ino == file->st_ino;
}

static bool write_and_close(FILE *to) {
    const bool written = to && (length == 0 || fwrite(text, 1, length, to) == length);
    return to && fclose(to) == 0 && written;
}

FILE *save_open(const char *path) {
    struct stat file;
    const bool exists = stat(path, &file) == 0;
    /* This follows links, and makes the file at their end, which realpath needs. */
    FILE *opened = fopen(path, "a");
    if (!opened)
        return NULL;
    /* A device, a pipe, or the file behind /dev/stdout must not be replaced. */
    if (exists && (!S_ISREG(file.st_mode) || is_open_as(STDOUT_FILENO, &file) ||
                   is_open_as(STDERR_FILENO, &file))) {
        stream = opened;
        return open_memstream(&text, &length);
    }
    if (fclose(opened) != 0 || !realpath(path, target) || (!exists && remove(target) != 0))
        return NULL;
    snprintf(temporary, sizeof temporary, "%s.%ld.tmp", target, (long)getpid());
    const bool can_replace = write_and_close(fopen(temporary, "w")) && remove(temporary) == 0;
    return can_replace ? open_memstream(&text, &length) : NULL;
}

static bool replace_target(void) {
    struct stat earlier;
    if (write_and_close(fopen(temporary, "w"))) {
        if (stat(target, &earlier) == 0)
            chmod(temporary, earlier.st_mode);
        if (rename(temporary, target) == 0)
            return true;
    }
    const int cause = errno;
    remove(temporary);
    errno = cause;
    return false;
}

bool save_close(FILE *report) {
    const bool whole = !ferror(report);
    return fclose(report) == 0 && whole && (stream ? write_and_close(stream) : replace_target());
}
