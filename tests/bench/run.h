/* Runs one of the programs as a user does, through a shell. */
#ifndef BSVD_TESTS_BENCH_RUN_H
#define BSVD_TESTS_BENCH_RUN_H

typedef enum program { ACCURACY, SPEED } program;

/* The latest run's stdout and stderr together. */
extern char output[];

/* Returns the exit code. With a `fault`, it runs the program's faulty twin. */
int run(program which, const char *arguments, const char *fault);

typedef struct example {
    const char *arguments;
    int exit_code;
    const char *shown[3];
    const char *fault; /* or NULL, for the real program */
} example;

void expect_example(program which, const example *e);

#endif
