#include "base/pairs.h"

#include "base/quote.h"
#include "base/units.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

void text_add_pair(struct text *text, const char *key, const char *value)
{
    if (!value || !*value)
        return;
    text_add(text, key);
    text_add_char(text, '=');
    text_add_escaped(text, value, strnlen(value, LONGEST_PAIR_VALUE));
    text_add_char(text, '\n');
}

void text_add_number_pair(struct text *text, const char *key, int64_t value)
{
    if (value)
        text_printf(text, "%s=%" PRId64 "\n", key, value);
}

bool next_pair(char **rest, const char **key, const char **value)
{
    for (char *end; *rest && (end = strchr(*rest, '\n'));) {
        char *line = *rest;
        *end = '\0';
        *rest = end + 1;
        *key = strsep(&line, "=");
        if (line) {
            unescape(line);
            *value = line;
            return true;
        }
    }
    return false;
}

int pairs_version(char **rest, const char *format)
{
    const char *key, *value;
    int version = 0;
    if (next_pair(rest, &key, &value) && same_string(key, format))
        parse_int(value, 1, INT_MAX, &version);
    return version;
}
