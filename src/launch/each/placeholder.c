#include "launch/each/placeholder.h"

#include "base/scope.h"

#include <string.h>

bool placeholder_at(const char *at, struct placeholder *found)
{
    static const struct {
        const char *ending;
        bool takes_group;
        struct placeholder meaning;
    } forms[] = {
        {"}", true, {.kind = OF_ARGUMENTS}},
        {".}", true, {.no_extension = true}},
        {"/}", true, {.no_folder = true}},
        {"/.}", true, {.no_folder = true, .no_extension = true}},
        {"//}", true, {.only_folder = true}},
        {"#}", false, {.kind = OF_NUMBER}},
        {"%}", false, {.kind = OF_SLOT}},
        {"uuids}", false, {.kind = OF_UUIDS}},
    };
    if (*at != '{')
        return false;
    size_t digits = at[1] == '0' ? 0 : strspn(at + 1, "0123456789");
    for (size_t i = 0; i < COUNT_OF(forms) && digits <= 2; i++) {
        if (!starts_with(at + 1 + digits, forms[i].ending) || (digits && !forms[i].takes_group))
            continue;
        *found = forms[i].meaning;
        found->group = digits ? (int)strtol(at + 1, NULL, 10) : 0;
        found->length = 1 + digits + strlen(forms[i].ending);
        return true;
    }
    return false;
}

static void add_argument(const struct placeholder *placeholder, const char *argument,
                         struct text *values)
{
    const char *slash = strrchr(argument, '/'), *name = slash ? slash + 1 : argument;
    const char *dot = strrchr(name, '.');
    const char *start = placeholder->no_folder ? name : argument;
    const char *end = placeholder->no_extension && dot ? dot : strchr(name, '\0');
    if (placeholder->only_folder && !slash)
        text_add_char(values, '.');
    if (placeholder->only_folder)
        end = !slash ? start : slash == argument ? name : slash;
    text_add_bytes(values, start, (size_t)(end - start));
    text_add_char(values, '\0');
}

void placeholder_values(const struct placeholder *placeholder, const char *at,
                        const struct filling *filling, struct text *values)
{
    if (placeholder->kind == OF_ARGUMENTS) {
        for (int i = 0; filling->arguments[i]; i++)
            if (placeholder->group == 0 || placeholder->group == i + 1)
                add_argument(placeholder, filling->arguments[i], values);
        return;
    }
    if (placeholder->kind == OF_NUMBER)
        text_printf(values, "%lld", filling->number);
    else if (placeholder->kind == OF_SLOT && filling->slot)
        text_printf(values, "%d", filling->slot);
    else if (placeholder->kind == OF_UUIDS && filling->uuids)
        text_add(values, filling->uuids);
    else
        text_add_bytes(values, at, placeholder->length);
    text_add_char(values, '\0');
}
