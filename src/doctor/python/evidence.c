/* Where a finding points: in a script, or in a notebook's cell and its file. */
#include "base/quote.h"
#include "base/scope.h"
#include "doctor/mask_text.h"
#include "doctor/python/rules.h"

#include <jansson.h>
#include <string.h>

enum { MOST_OF_A_RULE = 10, LONGEST_EXCERPT = 80 };

static const struct cell *cell_at(const struct notebook *notebook, size_t at)
{
    const struct cell *cell = notebook->cells;
    while (cell + 1 < notebook->cells + notebook->count && cell[1].start <= at)
        cell++;
    return cell;
}

/* jansson keeps no positions, so look for the line of code as JSON writes it. 0 if not found. */
static size_t line_in_notebook(const struct python_facts *facts, size_t at)
{
    const struct source *file = facts->notebook->file;
    const char *code = facts->source->text, *before = memrchr(code, '\n', at);
    const char *line = before ? before + 1 : code, *found = file->text;
    for (size_t n = cell_at(facts->notebook, at)->number; found && n > 0; n--)
        found = strstr(found + 1, "\"source\"");
    json_t *string = json_stringn(line, strcspn(line, "\n"));
    AUTO_FREE char *written = string ? json_dumps(string, JSON_ENCODE_ANY) : NULL;
    json_decref(string);
    if (!found || !written)
        return 0;
    found = memmem(found, strlen(found), written + 1, strlen(written) - 2);
    return found ? source_line(file, (size_t)(found - file->text)) : 0;
}

struct label place_of(const struct python_facts *facts, struct span at)
{
    struct label label;
    size_t line = source_line(facts->source, at.start);
    if (facts->notebook) {
        const struct cell *cell = cell_at(facts->notebook, at.start);
        snprintf(label.text, sizeof label.text, "cell %zu, line %zu", cell->number,
                 line - source_line(facts->source, cell->start) + 1);
    } else {
        snprintf(label.text, sizeof label.text, "line %zu", line);
    }
    return label;
}

void point_at(const struct python_facts *facts, struct finding *finding, struct span at)
{
    source_quote(facts->source, finding, at.start, at.end - at.start);
    if (!facts->notebook)
        return;
    finding->line = line_in_notebook(facts, at.start);
    text_printf(&finding->evidence, "\nin %s", place_of(facts, at).text);
}

bool is_news(const struct python_facts *facts, const struct findings *findings, struct span at)
{
    size_t count = 0;
    const char *code = facts->source->text, *before = memrchr(code, '\n', at.start);
    const char *line = before ? before + 1 : code;
    size_t length = strcspn(line, "\n");
    for (size_t i = findings->count; i-- > 0 && findings->items[i].rule == findings->rule &&
                                     findings->items[i].file == findings->file;) {
        const char *quoted = text_string(&findings->items[i].evidence);
        if (++count == MOST_OF_A_RULE ||
            (strcspn(quoted, "\n") == length && memcmp(quoted, line, length) == 0))
            return false;
    }
    return true;
}

void point_also(const struct python_facts *facts, struct finding *finding, struct span at,
                const char *says)
{
    const char *code = facts->source->text + at.start;
    size_t length = strcspn(code, "\n"), spanned = at.end - at.start;
    length = spanned < length ? spanned : length;
    bool cut = length > LONGEST_EXCERPT;
    for (length = cut ? LONGEST_EXCERPT : length; cut && (code[length] & 0xc0) == 0x80;)
        length--;
    text_printf(&finding->evidence, "\n%s %s: %.*s%s", place_of(facts, at).text, says, (int)length,
                code, length < spanned ? "..." : "");
}

bool sets_mask(const struct fact *fact)
{
    return fact->kind == FACT_SET && same_string(fact->name, MASK_VARIABLE) &&
           !(fact->when.guards & GUARD_DEAD);
}

const char *mask_for_fix(const struct value *value)
{
    const char *text = known_text(value);
    bool plain = text && !text[strspn(text, "0123456789abcdefGPUMI-,")];
    return plain && mask_value_count(text) >= 0 ? text : "0";
}

void add_launch(const struct python_facts *facts, struct finding *finding, const char *prefix)
{
    const char *name = facts->source->name;
    text_printf(&finding->fix, "\n  %s %s", prefix, facts->notebook ? "jupyter lab" : "python ");
    if (!facts->notebook)
        text_add_shell_word(&finding->fix,
                            name && ends_with(name, ".py") && *name != '-' ? name : "train.py");
}
