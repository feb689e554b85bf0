/* Words: quotes, expansions and here-documents. */
#include "doctor/shell/parser.h"

#include <ctype.h>
#include <string.h>

#define WORD_ENDS " \t\n;&|<>()"

struct builder {
    struct word *word;
    struct part **next;
    struct text literal;
    bool quoted, has_literal;
};

static void scan(struct parser *p, struct builder *b, const char *stops, bool quoted);

size_t shell_name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return isdigit((unsigned char)*text) ? 0 : length;
}

static struct builder begin_word(struct parser *p)
{
    struct word *word = POOL_NEW(p->pool, struct word);
    word = word ? word : &p->spare_word;
    word->extent.start = p->at;
    return (struct builder){.word = word, .next = &word->parts};
}

static struct part *append_part(struct parser *p, struct builder *b, bool quoted)
{
    struct part *part = POOL_NEW(p->pool, struct part);
    part = part ? part : &p->spare_part;
    part->quoted = quoted;
    *b->next = part;
    b->next = &part->next;
    return part;
}

static void flush_literal(struct parser *p, struct builder *b)
{
    if (b->has_literal)
        append_part(p, b, b->quoted)->text = pool_text(p->pool, &b->literal);
    text_truncate(&b->literal, 0);
    b->has_literal = false;
}

static void add_literal(struct parser *p, struct builder *b, size_t count, bool quoted)
{
    if (b->quoted != quoted)
        flush_literal(p, b);
    b->quoted = quoted;
    b->has_literal = true;
    text_add_bytes(&b->literal, p->text + p->at, count);
    p->at += count;
}

static struct word *end_word(struct parser *p, struct builder *b)
{
    flush_literal(p, b);
    text_free(&b->literal);
    b->word->extent.length = p->at - b->word->extent.start;
    return b->word;
}

static struct word *parse_until(struct parser *p, const char *stops, bool quoted)
{
    struct builder b = begin_word(p);
    scan(p, &b, stops, quoted);
    return end_word(p, &b);
}

static const char *take_parameter_name(struct parser *p, bool braced)
{
    const char *start = p->text + p->at;
    size_t length = peek(p) ? shell_name_length(start) : 0;
    if (!length && peek(p) && strchr("0123456789@*#?$!-", *start))
        length = braced && isdigit((unsigned char)*start) ? strspn(start, "0123456789") : 1;
    p->at += length;
    return pool_copy(p->pool, start, length);
}

static void parse_braced_parameter(struct parser *p, struct part *part)
{
    static const char *const operations[] = {":-", ":=", ":+", ":?", "##", "%%", "//", NULL};
    if ((peek(p) == '#' || peek(p) == '!') && peek_at(p, 1) != '}')
        part->prefix = p->text[p->at++];
    part->text = take_parameter_name(p, true);
    if (parser_take(p, "[")) {
        part->subscript = parse_until(p, "]}", true);
        parser_take(p, "]");
    }
    for (const char *const *operation = operations; *operation && !*part->operation; operation++)
        if (parser_take(p, *operation))
            memcpy(part->operation, *operation, 2);
    if (!*part->operation && peek(p) && peek(p) != '}')
        part->operation[0] = p->text[p->at++];
    part->operand = parse_until(p, "}", false);
    parser_take(p, "}");
}

/* The offset of the next `c` that no backslash protects, or the end. */
static size_t find_unescaped(const struct parser *p, size_t from, char c)
{
    while (from < p->end && p->text[from] != c)
        from += p->text[from] == '\\' ? 2 : 1;
    return from < p->end ? from : p->end;
}

static void parse_backquotes(struct parser *p, struct part *part)
{
    size_t outer_end = p->end, close = find_unescaped(p, p->at, '`');
    p->end = close;
    part->commands = parse_list(p);
    p->end = outer_end;
    p->at = close;
    parser_take(p, "`");
}

/* `$(( cmd ) | cmd)` is a substitution: arithmetic closes with both brackets together. */
static bool is_arithmetic(const struct parser *p)
{
    if (peek_at(p, 1) != '(' || peek_at(p, 2) != '(')
        return false;
    int depth = 1;
    size_t i = 3;
    for (; depth && peek_at(p, i) && i < 1000; i++)
        depth += (peek_at(p, i) == '(') - (peek_at(p, i) == ')');
    return peek_at(p, i) == ')';
}

static void parse_expansion(struct parser *p, struct builder *b, bool quoted)
{
    flush_literal(p, b);
    struct part *part = append_part(p, b, quoted);
    parser_enter(p);
    if (peek(p) == '$' && is_arithmetic(p)) {
        p->at += 3;
        part->kind = PART_ARITHMETIC;
        part->operand = parse_word_until(p, "");
        parser_take(p, "))");
    } else if (parser_take(p, "$[")) {
        part->kind = PART_ARITHMETIC;
        part->operand = parse_word_until(p, "]");
        parser_take(p, "]");
    } else if (parser_take(p, "$(") || parser_take(p, "<(") || parser_take(p, ">(")) {
        part->kind = PART_COMMANDS;
        part->commands = parse_list(p);
        parser_take(p, ")");
    } else if (parser_take(p, "`")) {
        part->kind = PART_COMMANDS;
        parse_backquotes(p, part);
    } else if (parser_take(p, "${")) {
        part->kind = PART_PARAMETER;
        parse_braced_parameter(p, part);
    } else if (parser_take(p, "$")) {
        part->kind = PART_PARAMETER;
        part->text = take_parameter_name(p, false);
    }
    p->depth--;
}

static bool starts_expansion(const struct parser *p, bool quoted)
{
    char c = peek(p), next = peek_at(p, 1);
    if (c == '$')
        return next && (isalnum((unsigned char)next) || strchr("_({[@*#?$!-", next));
    return c == '`' || (!quoted && (c == '<' || c == '>') && next == '(');
}

/* A quote that never closes is an ordinary character, as in prose. */
static bool scan_quotes(struct parser *p, struct builder *b)
{
    bool ansi = peek(p) == '$' && peek_at(p, 1) == '\'';
    size_t open = p->at + ansi;
    char quote = p->text[open];
    if (quote != '\'' && quote != '"')
        return false;
    const char *close = memchr(p->text + open + 1, quote, p->end - open - 1);
    if (!close)
        return false;
    p->at = open + 1;
    if (quote == '"') {
        if (peek(p) == '"')
            add_literal(p, b, 0, true);
        scan(p, b, "\"", true);
    } else {
        size_t end = ansi ? find_unescaped(p, p->at, quote) : (size_t)(close - p->text);
        add_literal(p, b, end - p->at, true);
    }
    p->at += peek(p) == quote;
    return true;
}

static void scan_one(struct parser *p, struct builder *b, const char *stops, bool quoted)
{
    char next = peek_at(p, 1);
    if (parser_take(p, "\\\n"))
        return;
    if (peek(p) == '\\' && next && (!quoted || strchr("$`\\", next) || strchr(stops, next))) {
        p->at++;
        add_literal(p, b, 1, true);
    } else if (starts_expansion(p, quoted)) {
        parse_expansion(p, b, quoted);
    } else if (quoted || !scan_quotes(p, b)) {
        add_literal(p, b, 1, quoted);
    }
}

static void scan(struct parser *p, struct builder *b, const char *stops, bool quoted)
{
    while (peek(p) && (!strchr(stops, peek(p)) || starts_expansion(p, quoted)))
        scan_one(p, b, stops, quoted);
}

struct word *parse_word_until(struct parser *p, const char *stops)
{
    struct builder b = begin_word(p);
    for (int depth = 0; peek(p) && (depth || (peek(p) != ')' && !strchr(stops, peek(p))));) {
        depth += (peek(p) == '(') - (peek(p) == ')');
        scan_one(p, &b, "", true);
    }
    return end_word(p, &b);
}

static void take_assignment(struct parser *p, struct word *word)
{
    size_t length = shell_name_length(p->text + p->at), i = length;
    if (length && peek_at(p, i) == '[') {
        while (peek_at(p, i) && !strchr("] \n", peek_at(p, i)))
            i++;
        i += peek_at(p, i) == ']';
    }
    bool appends = peek_at(p, i) == '+';
    if (!length || peek_at(p, i + appends) != '=')
        return;
    word->assigns = pool_copy(p->pool, p->text + p->at, length);
    word->is_element = i > length;
    word->appends = appends;
    p->at += i + appends + 1;
}

static void parse_elements(struct parser *p, struct word *array)
{
    array->is_array = true;
    parser_enter(p);
    for (struct word **next = &array->elements;; next = &(*next)->next) {
        parser_skip(p, true);
        if (!(*next = parse_word(p)))
            break;
    }
    parser_take(p, ")");
    p->depth--;
}

struct word *parse_word(struct parser *p)
{
    if (!peek(p) || (strchr(WORD_ENDS, peek(p)) && !starts_expansion(p, false)))
        return NULL;
    struct builder b = begin_word(p);
    take_assignment(p, b.word);
    if (b.word->assigns && parser_take(p, "("))
        parse_elements(p, b.word);
    scan(p, &b, WORD_ENDS, false);
    return end_word(p, &b);
}

struct word *parse_here_document(struct parser *p, const struct here_document *document)
{
    size_t outer_end = p->end, line = p->at, after = p->end, length = strlen(document->delimiter);
    while (line < p->end) {
        const char *newline = memchr(p->text + line, '\n', p->end - line);
        size_t end = newline ? (size_t)(newline - p->text) : p->end;
        size_t start = line + (document->strips_tabs ? strspn(p->text + line, "\t") : 0);
        if (start + length == end && !memcmp(p->text + start, document->delimiter, length)) {
            after = end + (newline != NULL);
            break;
        }
        line = end + (newline != NULL);
    }
    struct builder b = begin_word(p);
    p->end = line;
    if (document->literal && line > p->at)
        add_literal(p, &b, line - p->at, true);
    scan(p, &b, "", true);
    struct word *word = end_word(p, &b);
    p->end = outer_end;
    p->at = after;
    return word;
}
