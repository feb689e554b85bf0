#include "base/quote.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

size_t utf8_decode(const char *bytes, size_t available, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)bytes;
    if (available == 0)
        return 0;
    *code = at[0];
    if (at[0] < 0x80)
        return 1;
    size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    if (at[0] < 0xc2 || at[0] > 0xf4 || length > available)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (at[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

void text_add_utf8(struct text *text, uint32_t code)
{
    static const unsigned lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    unsigned char bytes[4];
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        bytes[i] = (unsigned char)(0x80 | (code & 0x3f));
    bytes[0] = (unsigned char)(lead[length] | code);
    text_add_bytes(text, bytes, length);
}

/* The length of the character at `string` if a terminal would merely show it, else 0. */
static size_t printable_length(const char *string)
{
    uint32_t code;
    size_t length = utf8_decode(string, strnlen(string, 4), &code);
    if (length == 0 || code < 0x20 || (code >= 0x7f && code < 0xa0))
        return 0;
    return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ? 0 : length;
}

static bool is_printable(const char *string)
{
    for (size_t length; *string; string += length)
        if ((length = printable_length(string)) == 0)
            return false;
    return true;
}

static void add_visibly(struct text *text, const char *string, const char *backslashed)
{
    while (*string) {
        size_t length = printable_length(string);
        if (length == 0) {
            text_printf(text, "\\x%02x", (unsigned char)*string++);
            continue;
        }
        if (strchr(backslashed, *string))
            text_add_char(text, '\\');
        text_add_bytes(text, string, length);
        string += length;
    }
}

void text_add_printable(struct text *text, const char *string)
{
    add_visibly(text, string, "");
}

void text_add_shell_word(struct text *text, const char *word)
{
    const char *end = word;
    while (*end && (isalnum((unsigned char)*end) || strchr("_-+=/.,:@%", *end)))
        end++;
    if (*word && !*end) {
        text_add(text, word);
        return;
    }
    text_add_char(text, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            text_add(text, "'\\''");
        else
            text_add_char(text, *word);
    }
    text_add_char(text, '\'');
}

void text_add_command(struct text *text, char *const words[])
{
    for (size_t i = 0; words[i]; i++) {
        if (i)
            text_add_char(text, ' ');
        if (is_printable(words[i])) {
            text_add_shell_word(text, words[i]);
        } else {
            text_add(text, "$'");
            add_visibly(text, words[i], "\\'");
            text_add_char(text, '\'');
        }
    }
}

void text_add_escaped(struct text *text, const char *bytes, size_t count)
{
    size_t plain = 0;
    for (size_t i = 0; i < count; i++) {
        if (bytes[i] != '%' && bytes[i] != '\n' && bytes[i] != '\r' && bytes[i] != '\0')
            continue;
        text_add_bytes(text, bytes + plain, i - plain);
        text_printf(text, "%%%02X", (unsigned char)bytes[i]);
        plain = i + 1;
    }
    text_add_bytes(text, bytes + plain, count - plain);
}

size_t unescape(char *line)
{
    char *to = line;
    for (const char *from = line; *from; from++) {
        if (*from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
            char digits[] = {from[1], from[2], '\0'};
            *to++ = (char)strtol(digits, NULL, 16);
            from += 2;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return (size_t)(to - line);
}
