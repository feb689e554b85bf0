/* Library code reports, and only src/cli prints or exits. Reporting never allocates. */
#pragma once

#include <errno.h>

struct error {
    int code;       /* an errno value */
    char text[768]; /* the cause, then the next step */
};

/* `err` may be NULL, and its text may be among the arguments. */
__attribute__((format(printf, 3, 4))) void error_set(struct error *err, int code,
                                                     const char *format, ...);

static inline int error_result(void)
{
    return -1;
}

/* Both give -1. They are macros so that analysers see that. */
#define FAIL(err, code, ...) (error_set(err, code, __VA_ARGS__), error_result())
#define FAIL_NO_MEMORY(err) FAIL(err, ENOMEM, "out of memory")
