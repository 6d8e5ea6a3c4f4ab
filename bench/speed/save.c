#include "save.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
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

/* A device, a pipe, or the file behind /dev/stdout must not be replaced. */
static bool is_stream(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0)
        return false;
    return !S_ISREG(file.st_mode) || is_open_as(STDOUT_FILENO, &file) ||
           is_open_as(STDERR_FILENO, &file);
}

static bool write_and_close(FILE *to) {
    if (!to)
        return false;
    const bool written = length == 0 || fwrite(text, 1, length, to) == length;
    return fclose(to) == 0 && written;
}

/* Follows links, which must not loop. Unlike realpath, it needs no file at their end. */
static bool find_target(const char *path) {
    char link[PATH_MAX];
    for (size_t folder = 0;;) {
        const size_t room = sizeof target - folder;
        if ((size_t)snprintf(target + folder, room, "%s", path) >= room) {
            errno = ENAMETOOLONG;
            return false;
        }
        const ssize_t size = readlink(target, link, sizeof link - 1);
        if (size < 0)
            return true;
        link[size] = '\0';
        const char *slash = strrchr(target, '/');
        folder = link[0] == '/' || !slash ? 0 : (size_t)(slash + 1 - target);
        path = link;
    }
}

static bool can_replace(const char *path) {
    if ((access(path, W_OK) != 0 && errno != ENOENT) || !find_target(path))
        return false;
    snprintf(temporary, sizeof temporary, "%s.%ld.tmp", target, (long)getpid());
    return write_and_close(fopen(temporary, "w")) && remove(temporary) == 0;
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
