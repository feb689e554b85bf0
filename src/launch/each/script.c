#include "launch/each/script.h"

#include "base/quote.h"
#include "base/scope.h"
#include "launch/each/placeholder.h"

#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define PLAIN_CHARACTERS NAME_CHARACTERS "@%+=:,./-"

enum { DEEPEST = 32 };

/* The quotes and brackets that are open. A wrong guess could split a word, but never run it. */
struct nesting {
    char open[DEEPEST];
    int depth;
};

static char innermost(const struct nesting *nesting)
{
    return (char)(nesting->depth ? nesting->open[nesting->depth - 1] : '\0');
}

/* Returns how many bytes belong together here. */
static size_t follow_quotes(struct nesting *nesting, const char *at)
{
    char inside = innermost(nesting);
    if (inside && *at == (inside == '(' ? ')' : inside)) {
        nesting->depth--;
        return 1;
    }
    if (inside == '\'')
        return 1;
    if (*at == '\\' && at[1])
        return 2;
    size_t length = starts_with(at, "$(") ? 2 : 1;
    bool opens = length == 2 || strchr(inside == '"' ? "`" : "`'\"(", *at);
    if (opens && nesting->depth < DEEPEST)
        nesting->open[nesting->depth++] = at[length - 1];
    return length;
}

struct script {
    struct text assignments, body;
    struct nesting nesting;
    int variables;
};

static void add_value(struct script *script, const char *value)
{
    if (*value && !value[strspn(value, PLAIN_CHARACTERS)]) {
        text_add(&script->body, value);
        return;
    }
    text_printf(&script->assignments, "arg_%d=", ++script->variables);
    text_add_shell_word(&script->assignments, value);
    text_add(&script->assignments, "; ");
    char inside = innermost(&script->nesting);
    text_printf(&script->body,
                inside == '"'    ? "${arg_%d}"
                : inside == '\'' ? "'\"$arg_%d\"'"
                                 : "\"$arg_%d\"",
                script->variables);
}

/* In $DIR{} the value must not become part of the name. */
static void end_variable_name(struct script *script)
{
    const char *body = text_string(&script->body), *name = body + script->body.length;
    while (name > body && strchr(NAME_CHARACTERS, name[-1]))
        name--;
    if (*name && name > body && name[-1] == '$' && innermost(&script->nesting) != '\'')
        text_add(&script->body, "\"\"");
}

static void add_placeholder(struct script *script, const struct placeholder *placeholder,
                            const char *at, const struct filling *filling)
{
    AUTO_TEXT struct text values = {0};
    placeholder_values(placeholder, at, filling, &values);
    script->body.failed |= values.failed;
    end_variable_name(script);
    for (size_t i = 0; !values.failed && i < values.length; i += strlen(values.data + i) + 1) {
        text_add(&script->body, i ? " " : "");
        if (placeholder->kind == OF_ARGUMENTS)
            add_value(script, values.data + i);
        else
            text_add(&script->body, values.data + i);
    }
}

bool is_shell_parameter(const char *script, const char *at)
{
    return at > script && at[-1] == '$';
}

void script_fill(const char *source, const struct filling *filling, struct text *filled)
{
    struct script script = {0};
    for (const char *at = source; *at;) {
        struct placeholder placeholder;
        if (placeholder_at(at, &placeholder) && !is_shell_parameter(source, at)) {
            add_placeholder(&script, &placeholder, at, filling);
            at += placeholder.length;
        } else {
            size_t length = follow_quotes(&script.nesting, at);
            text_add_bytes(&script.body, at, length);
            at += length;
        }
    }
    text_add(filled, text_string(&script.assignments));
    text_add(filled, text_string(&script.body));
    filled->failed |= script.assignments.failed || script.body.failed;
    text_free(&script.assignments);
    text_free(&script.body);
}

bool is_assignment(const char *word)
{
    size_t name = strspn(word, NAME_CHARACTERS);
    return name && word[name] == '=';
}

static bool is_one_of(const char *word, size_t length, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strlen(list[i]) == length && strncmp(word, list[i], length) == 0)
            return true;
    return false;
}

bool line_needs_shell(const char *line)
{
    /* Those that are no program, or do something else as one; `module` is a function. */
    static const char *const builtins[] = {
        ".",    ":",      "alias", "builtin", "cd",    "command", "declare", "eval", "exec",
        "exit", "export", "hash",  "let",     "ml",    "module",  "read",    "set",  "source",
        "time", "trap",   "type",  "ulimit",  "umask", "unset",   "wait"};
    for (const char *at = line; *at; at++)
        if ((unsigned char)*at < 0x80 && !strchr(PLAIN_CHARACTERS " \t", *at))
            return true;
    line += strspn(line, " \t");
    return !*line || is_assignment(line) ||
           is_one_of(line, strcspn(line, " \t"), builtins, COUNT_OF(builtins));
}

bool is_shell_program(const char *path)
{
    static const char *const shells[] = {"sh", "bash", "dash", "ksh", "zsh"};
    return is_one_of(base_name(path), strlen(base_name(path)), shells, COUNT_OF(shells));
}

const char *shell_for_tasks(void)
{
    return access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
}
