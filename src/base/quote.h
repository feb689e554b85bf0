/* Keeps other people's text as text: on a terminal, in a shell, in a line of a record. */
#pragma once

#include "base/text.h"

#include <stdint.h>

/* The length of the valid UTF-8 character at `bytes`, or 0. */
size_t utf8_decode(const char *bytes, size_t available, uint32_t *code);
void text_add_utf8(struct text *text, uint32_t code);

/* Writes control codes, direction overrides and bytes that are not UTF-8 as \xNN. */
void text_add_printable(struct text *text, const char *string);

/* One word for any POSIX shell, quoted only if it has to be. */
void text_add_shell_word(struct text *text, const char *word);
/* The words as one printable line that bash reads back as the same words. */
void text_add_command(struct text *text, char *const words[]);

/* Writes %, NUL and line ends as %NN, so that any bytes fit in one line. */
void text_add_escaped(struct text *text, const char *bytes, size_t count);
/* Undoes that in place, and returns the new length. */
size_t unescape(char *line);
