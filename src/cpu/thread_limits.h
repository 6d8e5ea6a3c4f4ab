/* The limits that a process's surroundings put on its threads. Each is INT_MAX if there is none. */
#ifndef BSVD_CPU_THREAD_LIMITS_H
#define BSVD_CPU_THREAD_LIMITS_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline int tighter(int limit, long long other) {
    return other > 0 && other < limit ? (int)other : limit;
}

/* The first of a list is for the outermost level. As in OpenMP, nonsense is ignored. */
static inline int openmp_limit(void) {
    const char *text = getenv("OMP_NUM_THREADS");
    char *end;
    const long long threads = strtoll(text ? text : "", &end, 10);
    end += strspn(end, " \t");
    return *end && *end != ',' ? INT_MAX : tighter(INT_MAX, threads);
}

static inline FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

/* The first or second number of a file, or 0. */
static inline long long number_in(const char *folder, const char *name, bool second) {
    char line[64];
    FILE *file = open_in(folder, name);
    if (!file)
        return 0;
    const bool has_line = fgets(line, sizeof line, file);
    (void)fclose(file);
    return has_line ? strtoll(line + (second ? strcspn(line, " ") : 0), NULL, 10) : 0;
}

/* The least quota, in cores rounded up, of a cgroup and of those above it in the same mount. */
static inline int quota_from(const char *mount, const char *group, bool v2) {
    char folder[PATH_MAX];
    int limit = INT_MAX;
    (void)snprintf(folder, sizeof folder, "%s%s/", mount, group);
    for (char *end; (end = strrchr(folder + strlen(mount), '/'));) {
        *end = '\0';
        const long long quota = number_in(folder, v2 ? "cpu.max" : "cpu.cfs_quota_us", false);
        const long long period = number_in(folder, v2 ? "cpu.max" : "cpu.cfs_period_us", v2);
        if (quota > 0 && period > 0)
            limit = tighter(limit, (quota - 1) / period + 1);
    }
    return limit;
}

static inline bool lists_cpu(const char *names) {
    char padded[256];
    (void)snprintf(padded, sizeof padded, ",%s,", names);
    return strstr(padded, ",cpu,");
}

/* A container may mount only a part of the tree, from `top` down. */
static inline int quota_of(const char *process, const char *group, bool v2) {
    char line[2048], top[1024], mount[1024], type[16], options[128];
    int limit = INT_MAX;
    FILE *mounts = open_in(process, "mountinfo");
    if (!mounts)
        return limit;
    while (fgets(line, sizeof line, mounts)) {
        const char *tail = strstr(line, " - ");
        if (!tail || sscanf(tail, " - %15s %*s %127s", type, options) != 2 ||
            strcmp(type, v2 ? "cgroup2" : "cgroup") != 0 || !(v2 || lists_cpu(options)) ||
            sscanf(line, "%*s %*s %*s %1023s %1023s", top, mount) != 2)
            continue;
        const size_t shared = top[1] ? strlen(top) : 0;
        if (strncmp(group, top, shared) == 0 && (group[shared] == '/' || !group[shared]))
            limit = tighter(limit, quota_from(mount, group + shared, v2));
    }
    (void)fclose(mounts);
    return limit;
}

/* `process` is a folder such as /proc/self. Its cgroups are listed as "id:controllers:group", with
 * no controllers in version 2. */
static inline int cgroup_limit(const char *process) {
    char line[2048], controllers[128], group[1024];
    int limit = INT_MAX;
    FILE *groups = open_in(process, "cgroup");
    if (!groups)
        return limit;
    while (fgets(line, sizeof line, groups)) {
        const bool v2 = sscanf(line, "0::%1023[^\n]", group) == 1;
        if (v2 || (sscanf(line, "%*[^:]:%127[^:]:%1023[^\n]", controllers, group) == 2 &&
                   lists_cpu(controllers)))
            limit = tighter(limit, quota_of(process, group, v2));
    }
    (void)fclose(groups);
    return limit;
}

#endif
