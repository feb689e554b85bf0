#include "doctor/shell/value.h"

#include "base/units.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_LABEL = 400 };

const char *unknown_value(struct pool *pool, const char *origin)
{
    char label[LONGEST_LABEL + 2] = {UNKNOWN_OPEN};
    size_t length = 1;
    for (; *origin && length <= LONGEST_LABEL; origin++) {
        if (isalnum((unsigned char)*origin) || strchr("_-", *origin))
            label[length++] = *origin;
        else if (length > 1 && label[length - 1] != '.')
            label[length++] = '.';
    }
    label[length++] = UNKNOWN_CLOSE;
    return pool_copy(pool, label, length);
}

bool is_known(const char *value)
{
    return !strchr(value, UNKNOWN_OPEN);
}

bool is_opaque(const char *value)
{
    const char *close = strchr(value, UNKNOWN_CLOSE);
    return *value == UNKNOWN_OPEN && close && !close[1];
}

int value_count(const char *value)
{
    int count;
    return parse_int(value, 0, 1000000, &count) ? count : COUNT_UNKNOWN;
}

static const char *next_in_list(const char *list, size_t length)
{
    return list + length + (list[length] == ' ');
}

bool word_in(const char *word, const char *list)
{
    for (size_t length; (length = strcspn(list, " ")); list = next_in_list(list, length))
        if (strncmp(word, list, length) == 0 && !word[length])
            return true;
    return false;
}

bool mentions(const char *value, const char *list)
{
    char word[64];
    for (size_t length; (length = strcspn(list, " ")); list = next_in_list(list, length)) {
        copy_string(word, length < sizeof(word) ? length + 1 : sizeof(word), list);
        if (strcasestr(value, word))
            return true;
    }
    return false;
}

struct extent extent_join(struct extent first, struct extent second)
{
    if (second.start >= first.start + first.length)
        first.length = second.start + second.length - first.start;
    return first;
}
