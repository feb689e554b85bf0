/* The key=value lines that gpuset's own records are made of. */
#pragma once

#include "base/text.h"

#include <stdint.h>

enum { LONGEST_PAIR_VALUE = 1024 };

/* Both add nothing for an empty or zero value. A long value is cut short. */
void text_add_pair(struct text *text, const char *key, const char *value);
void text_add_number_pair(struct text *text, const char *key, int64_t value);
/* Takes the next whole line apart in place, and moves `rest` past it. False at the end. */
bool next_pair(char **rest, const char **key, const char **value);
/* The version in a first line of `format=VERSION`, or 0. */
int pairs_version(char **rest, const char *format);
