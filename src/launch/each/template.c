#include "launch/each/template.h"

#include "base/quote.h"
#include "base/scope.h"
#include "launch/each/placeholder.h"
#include "launch/each/script.h"

#include <string.h>

/* In `bash -lc SCRIPT`, also behind env, timeout or a container. A script that is nothing but a
 * placeholder is meant to run its argument. */
static int find_script(const struct template *template)
{
    bool in_shell = false;
    for (int i = 0; i + 1 < template->count; i++) {
        const char *word = template->words[i], *next = template->words[i + 1];
        struct placeholder placeholder;
        if (in_shell && word[0] == '-' && word[1] != '-' && strchr(word, 'c'))
            return placeholder_at(next, &placeholder) && !next[placeholder.length] ? -1 : i + 1;
        bool option = word[0] == '-' || (i && ends_with(template->words[i - 1], "o"));
        in_shell = is_shell_program(word) || (in_shell && option);
    }
    return -1;
}

static int check_placeholders(struct template *template, int groups, struct error *err)
{
    template->appends = true;
    for (int i = 0; i < template->count; i++) {
        const char *word = template->words[i];
        bool is_script = template->through_shell || i == template->script;
        for (const char *at = word; (at = strchr(at, '{')); at++) {
            struct placeholder found;
            if (!placeholder_at(at, &found) || (is_script && is_shell_parameter(word, at)))
                continue;
            template->appends &= found.kind == OF_UUIDS;
            if (found.group > groups)
                return FAIL(err, EINVAL,
                            "%.*s needs %d groups of arguments, but there %s %d; start each "
                            "group with :::",
                            (int)found.length, at, found.group, groups == 1 ? "is" : "are", groups);
        }
    }
    return 0;
}

int template_prepare(struct template *template, int groups, struct error *err)
{
    template->shell = shell_for_tasks();
    template->script = template->through_shell ? -1 : find_script(template);
    const char *program = template->count ? template->words[0] : "";
    bool is_line = strpbrk(program, " \t|;&<>") || is_assignment(program);
    if (is_line && !template->through_shell && access(program, F_OK) < 0)
        return FAIL(err, EINVAL, "'%.200s' is no program, but a line for a shell; add --shell",
                    program);
    return check_placeholders(template, groups, err);
}

const char *template_shell_word(const struct template *template)
{
    static const char *const operators[] = {"|", "||", "&&", "<", "2>&1"};
    for (int i = 0; i < template->count && !template->through_shell; i++) {
        const char *word = template->words[i];
        if (is_shell_program(word))
            return NULL;
        if (word[0] == '>' || starts_with(word, "2>") || starts_with(word, "$CUDA_") ||
            starts_with(word, "$GPUSET_"))
            return word;
        for (size_t k = 0; k < COUNT_OF(operators); k++)
            if (same_string(word, operators[k]))
                return word;
    }
    return NULL;
}

/* Several values in one placeholder make several words. */
static void add_word(struct text *words, const char *word, const struct filling *filling)
{
    for (const char *at = word; *at;) {
        struct placeholder placeholder;
        if (placeholder_at(at, &placeholder)) {
            placeholder_values(&placeholder, at, filling, words);
            if (!words->failed)
                text_truncate(words, words->length - 1);
            at += placeholder.length;
        } else {
            size_t length = 1 + strcspn(at + 1, "{");
            text_add_bytes(words, at, length);
            at += length;
        }
    }
}

static char **fill_words(const struct template *template, const struct filling *filling)
{
    AUTO_TEXT struct text words = {0};
    for (int i = 0; i < template->count + template->appends; i++) {
        if (i == template->script)
            script_fill(template->words[i], filling, &words);
        else
            add_word(&words, i < template->count ? template->words[i] : "{}", filling);
        text_add_char(&words, '\0');
    }
    return text_to_words(&words);
}

/* A whole command line keeps its braces, which may be find's or awk's, all but {uuids}. */
static void add_whole_line(struct text *line, const struct filling *filling)
{
    for (int i = 0; filling->arguments[i]; i++) {
        text_separate(line, " ");
        text_add_replacing(line, filling->arguments[i], "{uuids}",
                           filling->uuids ? filling->uuids : "{uuids}");
    }
}

static void add_line(struct text *line, const struct template *template,
                     const struct filling *filling)
{
    if (template->count == 0) {
        add_whole_line(line, filling);
        return;
    }
    AUTO_TEXT struct text script = {0};
    for (int i = 0; i < template->count + template->appends; i++) {
        text_separate(&script, " ");
        text_add(&script, i < template->count ? template->words[i] : "{}");
    }
    line->failed |= script.failed;
    script_fill(text_string(&script), filling, line);
}

static char **split_at_blanks(const struct text *line)
{
    AUTO_TEXT struct text words = {.failed = line->failed};
    for (const char *at = text_string(line); *(at += strspn(at, " \t"));) {
        size_t length = strcspn(at, " \t");
        text_add_bytes(&words, at, length);
        text_add_char(&words, '\0');
        at += length;
    }
    return text_to_words(&words);
}

static char **shell_words(const char *shell, const struct text *line)
{
    AUTO_TEXT struct text words = {.failed = line->failed};
    text_printf(&words, "%s%c-c%c%s%c", shell, 0, 0, text_string(line), 0);
    return text_to_words(&words);
}

char **template_words(const struct template *template, const struct filling *filling)
{
    if (template->count && !template->through_shell)
        return fill_words(template, filling);
    AUTO_TEXT struct text line = {0};
    add_line(&line, template, filling);
    return template->through_shell || line_needs_shell(text_string(&line))
               ? shell_words(template->shell, &line)
               : split_at_blanks(&line);
}

char *template_line(const struct template *template, const struct filling *filling)
{
    AUTO_TEXT struct text line = {0};
    AUTO_TEXT struct text shown = {0};
    bool is_script = template->count == 0 || template->through_shell;
    if (is_script) {
        add_line(&line, template, filling);
        text_add_printable(&shown, text_string(&line));
        if (shown.length == line.length && !line.failed)
            return text_take(&shown);
        text_truncate(&shown, 0);
    }
    AUTO_FREE char **words = is_script ? shell_words("bash", &line) : fill_words(template, filling);
    if (!words)
        return NULL;
    text_add_command(&shown, words);
    return text_take(&shown);
}
