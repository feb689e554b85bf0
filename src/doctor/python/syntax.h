/* The syntax tree. A line that does not parse is left out. */
#pragma once

#include "doctor/python/tokens.h"

/* After each kind, its children in order. */
enum node_kind {
    NODE_NOTHING,
    NODE_NAME,
    NODE_NUMBER,
    NODE_STRING,
    NODE_JOINED,    /* strings and fields */
    NODE_ATTRIBUTE, /* object */
    NODE_INDEX,     /* object, index */
    NODE_CALL,      /* callee, arguments */
    NODE_KEYWORD,   /* value: an argument, or a parameter with its default if it has one */
    NODE_STAR,      /* value */
    NODE_LIST,      /* items; the text is the opening bracket */
    NODE_DICT,      /* pairs and stars */
    NODE_PAIR,      /* key, value */
    NODE_EACH,      /* a comprehension: item, then clauses */
    NODE_CLAUSE,    /* target, iterable, conditions */
    NODE_UNARY,     /* operand */
    NODE_BINARY,    /* left, right */
    NODE_CHOICE,    /* value, condition, other value */
    NODE_OTHER,     /* parts, which are evaluated for their effects alone */

    NODE_BLOCK,      /* statements */
    NODE_ASSIGN,     /* targets, value */
    NODE_ANNOTATION, /* target, type */
    NODE_DELETE,     /* target */
    NODE_IMPORT,     /* the name that is bound, whose own child is what it stands for */
    NODE_GLOBAL,     /* names */
    NODE_RETURN,     /* value */
    NODE_RAISE,
    NODE_JUMP,     /* break or continue */
    NODE_IF,       /* a condition and a block for each arm; that of "else" is NODE_NOTHING */
    NODE_FOR,      /* target, iterable, block */
    NODE_WHILE,    /* condition, block */
    NODE_TRY,      /* block, a block of handlers, a block for "else" and "finally" */
    NODE_WITH,     /* a block of items, block */
    NODE_FUNCTION, /* a list of parameters, block, decorators; a lambda has no text */
    NODE_CLASS,    /* a list of bases, block, decorators */
    NODE_MAGIC,
};

struct node {
    enum node_kind kind;
    unsigned passes;    /* how often the walk has entered this function or repeated this loop */
    bool ends_at_yield; /* a function that is a context manager */
    struct span span;
    const char *text; /* the name, operator or literal */
    struct node *first, *last, *next;
};

/* Comments and docstrings are added to `*remarks`. `code` has a NUL after it. */
struct node *parse_python(struct arena *arena, const char *code, size_t length,
                          struct remark **remarks);

#define FOR_CHILDREN(child, parent)                                                                \
    for (struct node * (child) = (parent)->first; (child); (child) = (child)->next)
