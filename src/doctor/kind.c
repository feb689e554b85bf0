#include "doctor/kind.h"

#include "base/text.h"

#include <string.h>

static bool has_line(const char *text, const char *start)
{
    for (const char *at = text; (at = strstr(at, start)); at++)
        if (at == text || at[-1] == '\n')
            return true;
    return false;
}

enum kind kind_of(const char *text)
{
    text += strspn(text, " \t\n");
    if (*text == '{' && strstr(text, "\"cells\""))
        return KIND_NOTEBOOK;
    if (starts_with(text, "#!"))
        return memmem(text, strcspn(text, "\n"), "python", 6) ? KIND_PYTHON : KIND_SHELL;
    if (has_line(text, "import ") || has_line(text, "from "))
        return KIND_PYTHON;
    if (has_line(text, "#SBATCH") || has_line(text, "export ") || has_line(text, "srun "))
        return KIND_SHELL;
    return KIND_TEXT;
}
