/* Commands: lists, pipelines, redirections and the compound commands. */
#include "doctor/shell/parser.h"

#include "base/scope.h"

#include <string.h>

static struct node *parse_command(struct parser *p);

static bool looks_at(const struct parser *p, const char *token)
{
    for (size_t i = 0; token[i]; i++)
        if (peek_at(p, i) != token[i])
            return false;
    return true;
}

bool parser_take(struct parser *p, const char *token)
{
    bool found = looks_at(p, token);
    p->at += found ? strlen(token) : 0;
    return found;
}

static bool at_keyword(const struct parser *p, const char *keyword)
{
    return looks_at(p, keyword) && strchr(" \t\n;&|<>()", peek_at(p, strlen(keyword)));
}

static bool take_keyword(struct parser *p, const char *keyword)
{
    parser_skip(p, false);
    return at_keyword(p, keyword) && parser_take(p, keyword);
}

void parser_enter(struct parser *p)
{
    if (++p->depth > SHELL_DEEPEST)
        p->syntax.too_deep = true;
}

static void skip_comment(struct parser *p)
{
    size_t start = p->at;
    while (peek(p) && peek(p) != '\n')
        p->at++;
    struct comment *comment = POOL_NEW(p->pool, struct comment);
    if (!comment)
        return;
    comment->extent = (struct extent){start, p->at - start};
    *p->next_comment = comment;
    p->next_comment = &comment->next;
}

static void read_here_documents(struct parser *p)
{
    struct here_document documents[MOST_HERE_DOCUMENTS];
    size_t count = p->pending_count;
    memcpy(documents, p->pending, sizeof(documents));
    p->pending_count = 0;
    for (size_t i = 0; i < count; i++)
        documents[i].command->input = parse_here_document(p, &documents[i]);
}

void parser_skip(struct parser *p, bool lines)
{
    for (;;) {
        if (peek(p) == '#')
            skip_comment(p);
        else if (lines && parser_take(p, "\n"))
            read_here_documents(p);
        else if (!parser_take(p, " ") && !parser_take(p, "\t") && !parser_take(p, "\\\n"))
            return;
    }
}

static struct node *new_node(struct parser *p, enum node_kind kind)
{
    struct node *node = POOL_NEW(p->pool, struct node);
    node = node ? node : &p->spare_node;
    node->kind = kind;
    return node;
}

static struct word *next_word(struct parser *p)
{
    parser_skip(p, false);
    return parse_word(p);
}

static const char *spelling(struct parser *p, const struct word *word)
{
    return word ? pool_copy(p->pool, p->text + word->extent.start, word->extent.length) : "";
}

static void expect_here_document(struct parser *p, struct node *command)
{
    struct here_document document = {.command = command, .strips_tabs = parser_take(p, "-")};
    AUTO_TEXT struct text delimiter = {0};
    for (const char *c = spelling(p, next_word(p)); *c; c++) {
        if (strchr("'\"\\", *c))
            document.literal = true;
        else
            text_add_char(&delimiter, *c);
    }
    document.delimiter = pool_text(p->pool, &delimiter);
    if (*document.delimiter && p->pending_count < MOST_HERE_DOCUMENTS)
        p->pending[p->pending_count++] = document;
}

static bool parse_redirection(struct parser *p, struct node *command)
{
    parser_skip(p, false);
    size_t i = peek(p) == '&';
    while (i < 3 && peek_at(p, i) >= '0' && peek_at(p, i) <= '9')
        i++;
    if ((peek_at(p, i) != '<' && peek_at(p, i) != '>') || peek_at(p, i + 1) == '(')
        return false;
    p->at += i;
    if (parser_take(p, "<<<")) {
        command->input = next_word(p);
    } else if (parser_take(p, "<<")) {
        expect_here_document(p, command);
    } else {
        bool writes = p->text[p->at++] == '>' && !i;
        p->at += peek(p) && strchr(">&|", peek(p));
        struct word *target = next_word(p);
        if (writes)
            command->output = target;
    }
    return true;
}

static struct node *parse_function_body(struct parser *p, const struct word *name)
{
    struct node *node = new_node(p, NODE_FUNCTION);
    node->name = spelling(p, name);
    parser_skip(p, true);
    node->body = parse_command(p);
    return node;
}

static bool take_empty_brackets(struct parser *p)
{
    parser_skip(p, false);
    return parser_take(p, "()") || parser_take(p, "( )");
}

static struct node *parse_simple(struct parser *p)
{
    struct node *node = new_node(p, NODE_SIMPLE);
    for (struct word **next = &node->words;; next = &(*next)->next) {
        while (parse_redirection(p, node))
            continue;
        if (!(*next = parse_word(p)))
            return node;
        if (next == &node->words && take_empty_brackets(p))
            return parse_function_body(p, node->words);
    }
}

/* Inside [[ ]], operators are words like any other. */
static struct node *parse_test(struct parser *p)
{
    struct node *node = new_node(p, NODE_SIMPLE);
    struct word **next = &node->words;
    for (bool closed = false; !closed && peek(p) && peek(p) != '\n'; parser_skip(p, false)) {
        closed = at_keyword(p, "]]");
        if ((*next = parse_word(p)))
            next = &(*next)->next;
        else if (parser_take(p, "&&") || parser_take(p, "||"))
            parser_skip(p, true);
        else
            p->at++;
    }
    return node;
}

static struct node *parse_if(struct parser *p)
{
    struct node *node = new_node(p, NODE_IF), **next = &node->body;
    do {
        struct node *arm = *next = new_node(p, NODE_ARM);
        arm->condition = parse_list(p);
        take_keyword(p, "then");
        arm->body = parse_list(p);
        next = &arm->next;
    } while (take_keyword(p, "elif"));
    if (take_keyword(p, "else")) {
        struct node *arm = *next = new_node(p, NODE_ARM);
        arm->body = parse_list(p);
    }
    take_keyword(p, "fi");
    return node;
}

static struct node *parse_case(struct parser *p)
{
    struct node *node = new_node(p, NODE_CASE), **next = &node->body;
    node->words = next_word(p);
    parser_skip(p, true);
    if (!take_keyword(p, "in"))
        return node;
    for (parser_skip(p, true); !take_keyword(p, "esac"); parser_skip(p, true)) {
        struct node *arm = new_node(p, NODE_ARM);
        parser_take(p, "(");
        for (struct word **pattern = &arm->words; (*pattern = next_word(p));) {
            pattern = &(*pattern)->next;
            parser_skip(p, false);
            parser_take(p, "|");
        }
        if (!parser_take(p, ")"))
            break;
        arm->body = parse_list(p);
        *next = arm;
        next = &arm->next;
        while (peek(p) == ';' || peek(p) == '&')
            p->at++;
    }
    return node;
}

static struct node *parse_loop_body(struct parser *p)
{
    parser_skip(p, false);
    parser_take(p, ";");
    parser_skip(p, true);
    if (at_keyword(p, "{"))
        return parse_command(p);
    if (!take_keyword(p, "do"))
        return NULL;
    struct node *body = parse_list(p);
    take_keyword(p, "done");
    return body;
}

static struct node *parse_arithmetic(struct parser *p, const char *end)
{
    struct node *node = new_node(p, NODE_ARITHMETIC);
    node->words = parse_word_until(p, ";");
    parser_take(p, end);
    return node;
}

/* for ((a; b; c)) is read as { ((a)); while ((b)) ... }, with c as the loop's step. */
static struct node *parse_counting_loop(struct parser *p)
{
    struct node *group = new_node(p, NODE_GROUP), *loop = new_node(p, NODE_WHILE);
    struct node *start = group->body = parse_arithmetic(p, ";");
    start->next = loop;
    loop->condition = parse_arithmetic(p, ";");
    loop->words = parse_arithmetic(p, "))")->words;
    loop->body = parse_loop_body(p);
    return group;
}

static struct node *parse_for(struct parser *p)
{
    parser_skip(p, false);
    if (parser_take(p, "(("))
        return parse_counting_loop(p);
    struct node *node = new_node(p, NODE_FOR);
    node->name = spelling(p, parse_word(p));
    parser_skip(p, true);
    if (take_keyword(p, "in"))
        for (struct word **next = &node->words; (*next = next_word(p));)
            next = &(*next)->next;
    node->body = parse_loop_body(p);
    return node;
}

static struct node *parse_while(struct parser *p, bool until)
{
    struct node *node = new_node(p, NODE_WHILE);
    struct node *condition = node->condition = new_node(p, NODE_GROUP);
    condition->negated = until;
    condition->body = parse_list(p);
    node->body = parse_loop_body(p);
    return node;
}

static struct node *parse_block(struct parser *p, enum node_kind kind, const char *close)
{
    struct node *node = new_node(p, kind);
    node->body = parse_list(p);
    parser_take(p, close);
    return node;
}

static struct node *parse_any_command(struct parser *p)
{
    if (take_keyword(p, "if"))
        return parse_if(p);
    if (take_keyword(p, "case"))
        return parse_case(p);
    if (take_keyword(p, "for") || take_keyword(p, "select"))
        return parse_for(p);
    if (take_keyword(p, "while"))
        return parse_while(p, false);
    if (take_keyword(p, "until"))
        return parse_while(p, true);
    if (take_keyword(p, "{"))
        return parse_block(p, NODE_GROUP, "}");
    if (parser_take(p, "(("))
        return parse_arithmetic(p, "))");
    if (parser_take(p, "("))
        return parse_block(p, NODE_SUBSHELL, ")");
    if (at_keyword(p, "[["))
        return parse_test(p);
    if (!take_keyword(p, "function"))
        return parse_simple(p);
    struct word *name = next_word(p);
    take_empty_brackets(p);
    return parse_function_body(p, name);
}

static struct node *parse_command(struct parser *p)
{
    parser_enter(p);
    struct node *node = parse_any_command(p);
    while (parse_redirection(p, node))
        continue;
    p->depth--;
    return node;
}

static struct node *parse_pipeline(struct parser *p)
{
    bool negated = take_keyword(p, "!");
    if (looks_at(p, "time (") || looks_at(p, "time {") || looks_at(p, "time for "))
        take_keyword(p, "time");
    struct node *first = parse_command(p), *last = first;
    while (!looks_at(p, "||") && (parser_take(p, "|&") || parser_take(p, "|"))) {
        parser_skip(p, true);
        last = last->next = parse_command(p);
    }
    struct node *node = first;
    if (last != first) {
        node = new_node(p, NODE_PIPELINE);
        node->body = first;
    }
    node->negated = negated;
    return node;
}

static struct node *parse_chain(struct parser *p)
{
    struct node *first = parse_pipeline(p), *last = first;
    for (bool either; (either = parser_take(p, "||")) || parser_take(p, "&&");) {
        parser_skip(p, true);
        last = last->next = parse_pipeline(p);
        last->after_or = either;
    }
    if (last == first)
        return first;
    struct node *node = new_node(p, NODE_CHAIN);
    node->body = first;
    return node;
}

static bool at_list_end(const struct parser *p)
{
    static const char *const closers[] = {"then", "elif", "else", "fi", "do", "done", "esac", "}"};
    for (size_t i = 0; i < COUNT_OF(closers); i++)
        if (at_keyword(p, closers[i]))
            return true;
    return !peek(p) || peek(p) == ')' || looks_at(p, ";;") || looks_at(p, ";&");
}

struct node *parse_list(struct parser *p)
{
    struct node *first = NULL, **next = &first;
    for (parser_skip(p, true); !at_list_end(p); parser_skip(p, true)) {
        size_t start = p->at;
        struct node *node = *next = parse_chain(p);
        next = &node->next;
        node->background = parser_take(p, "&");
        if (!at_list_end(p))
            parser_take(p, ";");
        p->at += p->at == start;
    }
    return first;
}

struct syntax shell_parse(struct pool *pool, const char *text, size_t length)
{
    struct parser p = {.pool = pool, .text = text, .end = length};
    p.next_comment = &p.syntax.comments;
    for (struct node **next = &p.syntax.commands; peek(&p);) {
        *next = parse_list(&p);
        while (*next && !pool->failed)
            next = &(*next)->next;
        /* A closer with nothing open, as at the start of a fragment. */
        if (!parse_word(&p))
            p.at++;
    }
    return p.syntax;
}
