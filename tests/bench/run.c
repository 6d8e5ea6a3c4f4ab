#include "run.h"

#include "suites.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static const char *const PATHS[][2] = {[ACCURACY] = {ACCURACY_PROGRAM, FAULTY_ACCURACY_PROGRAM},
                                       [SPEED] = {SPEED_PROGRAM, FAULTY_SPEED_PROGRAM}};

char output[1 << 18];

int run(program which, const char *arguments, const char *fault) {
    char command[2048];
    snprintf(command, sizeof command, "FAULT=%s '%s' 2>&1 %s", fault ? fault : "",
             PATHS[which][fault != NULL], arguments);
    FILE *pipe = popen(command, "r");
    ck_assert_ptr_nonnull(pipe);
    output[fread(output, 1, sizeof output - 1, pipe)] = '\0';
    const int status = pclose(pipe);
    ck_assert_msg(WIFEXITED(status), "%s was killed", command);
    return WEXITSTATUS(status);
}

void expect_example(program which, const example *e) {
    const int code = run(which, e->arguments, e->fault);
    ck_assert_msg(code == e->exit_code, "'%s' exits with %d:\n%.3000s", e->arguments, code, output);
    for (int i = 0; i < LENGTH(e->shown) && e->shown[i]; i++)
        assert_contains(output, e->shown[i]);
}
