/* Python's tokens, with IPython's magics. Text that is no Python gives tokens too, and spoils
 * only its own line. */
#pragma once

#include "doctor/python/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* CPython's own limit on brackets. */
enum { MOST_NESTING = 200 };
#define TOO_DEEP "this Python code nests more than 200 levels deep"

/* Bytes [start, end) of the code. */
struct span {
    uint32_t start, end;
};

enum token_kind {
    TOKEN_END,
    TOKEN_LINE, /* opens a logical line */
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_STRING, /* the text is decoded; an f-string is strings and fields in a row */
    TOKEN_FIELD,  /* opens an f-string's field, which a "}" closes */
    TOKEN_SYMBOL,
    TOKEN_MAGIC, /* a line from its ! or %, or a whole cell from its %% */
    TOKEN_JUNK,
};

struct token {
    enum token_kind kind;
    uint32_t indent; /* of a TOKEN_LINE */
    struct span span;
    const char *text;
    struct token *next;
};

struct remark {
    struct span span;
    struct remark *next;
};

/* A form feed at the start of a line ends a notebook's cell. The list ends with TOKEN_END.
 * Comments are added to the front of `*comments`. */
struct token *tokenize(struct arena *arena, const char *code, size_t length,
                       struct remark **comments);
