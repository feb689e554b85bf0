/* $((...)): the operators that scripts use to count and to number devices. */
#include "doctor/shell/walker.h"

#include <ctype.h>
#include <string.h>

#define LARGEST_NUMBER 1000000000LL /* so that no product overflows */

struct reader {
    struct walker *walker;
    const char *at;
    int depth;
    bool unknown;
    struct text origin;
};

static long long read_expression(struct reader *r, int weakest);

static bool take(struct reader *r, const char *token)
{
    r->at += strspn(r->at, " \t\n\"");
    const char *rest = after_prefix(r->at, token);
    r->at = rest ? rest : r->at;
    return rest != NULL;
}

static long long give_up(struct reader *r)
{
    r->unknown = true;
    return 0;
}

static const char *result(struct reader *r, long long number)
{
    struct pool *pool = r->walker->pool;
    return r->unknown ? unknown_value(pool, text_string(&r->origin))
                      : pool_printf(pool, "%lld", number);
}

static long long bounded(struct reader *r, long long number)
{
    return number > LARGEST_NUMBER || number < -LARGEST_NUMBER ? give_up(r) : number;
}

static long long store(struct reader *r, const char *name, long long number)
{
    const struct variable *old = scope_find(&r->walker->state.scope, name);
    provide(r->walker, name, result(r, number), old && old->exported);
    return number;
}

static long long load(struct reader *r, const char *name)
{
    const char *value = variable_value(r->walker, name);
    char *end;
    long long number = strtoll(value, &end, 10);
    if (!*end)
        return bounded(r, number);
    text_printf(&r->origin, " %s", value);
    return give_up(r);
}

static long long read_variable(struct reader *r, int step)
{
    size_t length = shell_name_length(r->at);
    const char *name = pool_copy(r->walker->pool, r->at, length);
    r->at += length;
    if (take(r, "") && r->at[0] == '=' && r->at[1] != '=' && take(r, "="))
        return store(r, name, read_expression(r, 1));
    long long number = load(r, name);
    if (take(r, "+="))
        return store(r, name, bounded(r, number + read_expression(r, 1)));
    if (take(r, "-="))
        return store(r, name, bounded(r, number - read_expression(r, 1)));
    if (step)
        return store(r, name, bounded(r, number + step));
    if ((step = take(r, "++") ? 1 : -take(r, "--")))
        store(r, name, number + step);
    return number;
}

static long long read_operand(struct reader *r)
{
    int step = take(r, "++") ? 1 : -take(r, "--");
    if (shell_name_length(r->at))
        return read_variable(r, step);
    if (take(r, "-"))
        return -read_expression(r, 7);
    if (take(r, "!"))
        return !read_expression(r, 7);
    if (take(r, "(")) {
        long long number = read_expression(r, 0);
        return take(r, ")") ? number : give_up(r);
    }
    if (!isdigit((unsigned char)*r->at))
        return give_up(r);
    char *end;
    long long number = strtoll(r->at, &end, 10);
    r->at = end;
    return bounded(r, number);
}

static const struct operator_row {
    const char *token;
    char code;
    int strength;
} operators[] = {{",", ',', 0},  {"||", '|', 1}, {"&&", '&', 2}, {"==", '=', 3}, {"!=", '!', 3},
                 {"<=", 'l', 4}, {">=", 'g', 4}, {"<", '<', 4},  {">", '>', 4},  {"+", '+', 5},
                 {"-", '-', 5},  {"*", '*', 6},  {"/", '/', 6},  {"%", '%', 6}};

static long long apply(struct reader *r, char code, long long a, long long b)
{
    // clang-format off
    switch (code) {
    case '|': return a || b;
    case '&': return a && b;
    case '=': return a == b;
    case '!': return a != b;
    case 'l': return a <= b;
    case 'g': return a >= b;
    case '<': return a < b;
    case '>': return a > b;
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return b ? a / b : give_up(r);
    case '%': return b ? a % b : give_up(r);
    default: return b;
    }
    // clang-format on
}

static long long read_expression(struct reader *r, int weakest)
{
    if (r->depth >= SHELL_DEEPEST)
        return give_up(r);
    r->depth++;
    long long number = read_operand(r);
    for (size_t i = 0; i < COUNT_OF(operators);) {
        const struct operator_row *row = &operators[i++];
        if (row->strength >= weakest && take(r, row->token)) {
            number = bounded(r, apply(r, row->code, number, read_expression(r, row->strength + 1)));
            i = 0;
        }
    }
    r->depth--;
    return number;
}

const char *evaluate_arithmetic(struct walker *w, const char *expression)
{
    struct reader r = {.walker = w, .at = expression};
    text_add(&r.origin, expression);
    long long number = read_expression(&r, 0);
    if (take(&r, "") && *r.at)
        give_up(&r);
    const char *value = result(&r, number);
    text_free(&r.origin);
    return value;
}
