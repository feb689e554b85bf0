/* Strings: a growing buffer, and small tests. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

/* Start from {0}. A failed allocation sets `failed` for good, so check once, at the end. */
struct text {
    char *data;
    size_t length, capacity;
    bool failed;
};

void text_add_bytes(struct text *text, const void *bytes, size_t count);
void text_add(struct text *text, const char *string);
void text_add_char(struct text *text, char c);
__attribute__((format(printf, 2, 3))) void text_printf(struct text *text, const char *format, ...);
__attribute__((format(printf, 2, 0))) void text_vprintf(struct text *text, const char *format,
                                                        va_list args);
/* Adds `string` with `by` in the place of every `mark`. */
void text_add_replacing(struct text *text, const char *string, const char *mark, const char *by);
/* Adds `separator` unless the text is empty. */
void text_separate(struct text *text, const char *separator);
void text_truncate(struct text *text, size_t length);
void text_drop_front(struct text *text, size_t count);
/* Never NULL. */
const char *text_string(const struct text *text);
/* The caller frees the result, which is NULL if an allocation failed. */
char *text_take(struct text *text);
/* Of strings that each end in a NUL, an argv in one block that the caller frees; or NULL. */
char **text_to_words(const struct text *text);
void text_free(struct text *text);

#define AUTO_TEXT __attribute__((cleanup(text_free)))

bool same_string(const char *a, const char *b);
bool starts_with(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);
/* What follows `prefix`, or NULL if the string does not start with it. */
const char *after_prefix(const char *string, const char *prefix);
const char *base_name(const char *path);
/* Cuts the string short where it does not fit. */
void copy_string(char *to, size_t size, const char *from);
/* "" for one, else "s". */
const char *plural(long long count);
/* Insertions, deletions, changes and swaps of neighbours; INT_MAX past 63 bytes. */
int edit_distance(const char *a, const char *b);
