/* What the two halves of the parser share: parse_commands.c and parse_words.c call each other. */
#pragma once

#include "doctor/shell/syntax.h"

enum { MOST_HERE_DOCUMENTS = 8 }; /* begun on one line */

struct parser {
    struct pool *pool;
    const char *text; /* a NUL follows it */
    size_t at, end;
    int depth;
    struct syntax syntax;
    struct comment **next_comment;
    struct here_document {
        struct node *command;
        const char *delimiter;
        bool literal, strips_tabs;
    } pending[MOST_HERE_DOCUMENTS];
    size_t pending_count;
    /* These take the writes when memory is short. */
    struct node spare_node;
    struct word spare_word;
    struct part spare_part;
};

/* NUL at the end, and for good once parsing has failed. */
static inline char peek_at(const struct parser *p, size_t ahead)
{
    if (p->at + ahead >= p->end || p->syntax.too_deep || p->pool->failed)
        return '\0';
    return p->text[p->at + ahead];
}

static inline char peek(const struct parser *p)
{
    return peek_at(p, 0);
}

bool parser_take(struct parser *p, const char *token);
void parser_enter(struct parser *p);
/* Blanks, continuations and a comment; with `lines`, also line ends and their here-documents. */
void parser_skip(struct parser *p, bool lines);

struct node *parse_list(struct parser *p);
/* NULL if no word starts here. */
struct word *parse_word(struct parser *p);
/* Up to an unmatched `)` or one of `stops`, which is not taken. */
struct word *parse_word_until(struct parser *p, const char *stops);
struct word *parse_here_document(struct parser *p, const struct here_document *document);
