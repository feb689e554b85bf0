#include "base/text.h"
#include "base/memory.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool make_room(struct text *text, size_t more)
{
    if (text->failed)
        return false;
    if (text->data && more < text->capacity - text->length)
        return true;
    size_t capacity = 2 * text->length + more + 128;
    char *data = noting_shortage(realloc(text->data, capacity));
    if (!data) {
        text->failed = true;
        return false;
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

void text_add_bytes(struct text *text, const void *bytes, size_t count)
{
    if (!make_room(text, count))
        return;
    if (count)
        memcpy(text->data + text->length, bytes, count);
    text->length += count;
    text->data[text->length] = '\0';
}

void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

void text_add_char(struct text *text, char c)
{
    text_add_bytes(text, &c, 1);
}

void text_vprintf(struct text *text, const char *format, va_list args)
{
    char brief[256];
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(brief, sizeof brief, format, args);
    if (length < 0) {
        text->failed = true;
    } else if ((size_t)length < sizeof brief) {
        text_add_bytes(text, brief, (size_t)length);
    } else if (make_room(text, (size_t)length)) {
        vsnprintf(text->data + text->length, (size_t)length + 1, format, again);
        text->length += (size_t)length;
    }
    va_end(again);
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    text_vprintf(text, format, args);
    va_end(args);
}

void text_add_replacing(struct text *text, const char *string, const char *mark, const char *by)
{
    for (const char *found; (found = strstr(string, mark)); string = found + strlen(mark)) {
        text_add_bytes(text, string, (size_t)(found - string));
        text_add(text, by);
    }
    text_add(text, string);
}

void text_separate(struct text *text, const char *separator)
{
    if (text->length)
        text_add(text, separator);
}

void text_truncate(struct text *text, size_t length)
{
    if (length < text->length) {
        text->length = length;
        text->data[length] = '\0';
    }
}

void text_drop_front(struct text *text, size_t count)
{
    if (count == 0)
        return;
    text->length -= count;
    memmove(text->data, text->data + count, text->length + 1);
}

const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

char *text_take(struct text *text)
{
    text_add_bytes(text, "", 0);
    char *string = NULL;
    if (!text->failed) {
        string = text->data;
        text->data = NULL;
    }
    text_free(text);
    return string;
}

char **text_to_words(const struct text *text)
{
    size_t count = 0;
    for (size_t at = 0; at < text->length; at += strlen(text->data + at) + 1)
        count++;
    char **words = text->failed
                       ? NULL
                       : noting_shortage(malloc((count + 1) * sizeof *words + text->length + 1));
    if (!words)
        return NULL;
    char *next = memcpy(words + count + 1, text_string(text), text->length + 1);
    for (size_t i = 0; i < count; i++, next += strlen(next) + 1)
        words[i] = next;
    words[count] = NULL;
    return words;
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

bool same_string(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string), wanted = strlen(suffix);
    return length >= wanted && strcmp(string + length - wanted, suffix) == 0;
}

const char *after_prefix(const char *string, const char *prefix)
{
    return starts_with(string, prefix) ? string + strlen(prefix) : NULL;
}

const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void copy_string(char *to, size_t size, const char *from)
{
    size_t length = strnlen(from, size - 1);
    memmove(to, from, length);
    to[length] = '\0';
}

const char *plural(long long count)
{
    return count == 1 ? "" : "s";
}

int edit_distance(const char *a, const char *b)
{
    enum { LIMIT = 64 };
    size_t rows = strlen(a), columns = strlen(b);
    if (rows >= LIMIT || columns >= LIMIT)
        return INT_MAX;
    unsigned char cost[LIMIT][LIMIT];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            int best = (int)(i + j);
            if (i && j) {
                best = cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]);
                if (cost[i - 1][j] < best)
                    best = cost[i - 1][j] + 1;
                if (cost[i][j - 1] < best)
                    best = cost[i][j - 1] + 1;
                bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
                if (swapped && cost[i - 2][j - 2] < best)
                    best = cost[i - 2][j - 2] + 1;
            }
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[rows][columns];
}
