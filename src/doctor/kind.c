#include "doctor/kind.h"

#include "base/text.h"
#include "doctor/line_kind.h"

#include <string.h>

enum { LINES_TO_JUDGE_BY = 2000, CODE_LINES_FOR_EACH_STRAY = 12 };

static bool is_notebook(const char *text)
{
    if (*text != '{')
        return false;
    const char *key = text + 1 + strspn(text + 1, " \t\r\n");
    return starts_with(key, "\"cells\"") ||
           (*key == '"' && strstr(key, "\"cell_type\"") && strstr(key, "\"source\""));
}

enum kind kind_of(const char *text)
{
    const char *start = text + strspn(text, " \t\r\n");
    if (is_notebook(start))
        return KIND_NOTEBOOK;
    size_t votes[LINE_FOREIGN + 1] = {0}, remarks = 0;
    struct line_state state = {0};
    const char *at = start;
    for (int i = 0; *at && i < LINES_TO_JUDGE_BY; i++) {
        char line[LONGEST_LINE_OF_CODE];
        at = copy_line(line, sizeof line, at);
        enum line_kind kind = line_kind_next(&state, line);
        votes[kind]++;
        remarks += kind == LINE_EITHER && line[strspn(line, " \t")] == '#';
    }
    size_t sure = votes[LINE_PYTHON] + votes[LINE_SHELL];
    size_t code = sure + votes[LINE_EITHER] + votes[LINE_INSIDE];
    bool declared = starts_with(start, "#!");
    size_t strays_allowed = declared ? 1 + code / 8 : sure / CODE_LINES_FOR_EACH_STRAY;
    if (votes[LINE_FOREIGN] > strays_allowed || !sure ||
        (!declared && !votes[LINE_PYTHON] && votes[LINE_EITHER] - remarks > 8 * sure))
        return KIND_TEXT;
    if (declared)
        return memmem(start, strcspn(start, "\n"), "python", 6) ? KIND_PYTHON : KIND_SHELL;
    return votes[LINE_PYTHON] > votes[LINE_SHELL] ? KIND_PYTHON : KIND_SHELL;
}
