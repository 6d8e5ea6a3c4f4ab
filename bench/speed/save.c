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

/* A device, a pipe, the file behind /dev/stdout, or a link to no file must not be replaced. */
static bool is_stream(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0)
        return lstat(path, &file) == 0;
    return !S_ISREG(file.st_mode) || is_open_as(STDOUT_FILENO, &file) ||
           is_open_as(STDERR_FILENO, &file);
}

static bool write_and_close(FILE *to) {
    if (!to)
        return false;
    const bool written = length == 0 || fwrite(text, 1, length, to) == length;
    return fclose(to) == 0 && written;
}

static bool can_replace(const char *path) {
    if (!realpath(path, target))
        snprintf(target, sizeof target, "%s", path);
    snprintf(temporary, sizeof temporary, "%s.%ld.tmp", target, (long)getpid());
    return (access(path, W_OK) == 0 || errno == ENOENT) && write_and_close(fopen(temporary, "w")) &&
           remove(temporary) == 0;
}

static bool replace(void) {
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

FILE *save_open(const char *path) {
    const bool ready = is_stream(path) ? (stream = fopen(path, "a")) != NULL : can_replace(path);
    return ready ? open_memstream(&text, &length) : NULL;
}

bool save_close(FILE *report) {
    const bool whole = !ferror(report);
    const bool saved = fclose(report) == 0 && whole &&
                       (stream ? write_and_close(stream) : length == 0 || replace());
    free(text);
    return saved;
}
