/* Tells what a text is from its content. */
#pragma once

#include <stddef.h>

enum kind { KIND_TEXT, KIND_SHELL, KIND_PYTHON, KIND_NOTEBOOK };

/* `text` has LF endings and a NUL after it. KIND_TEXT is a log, or prose with pieces in it. */
enum kind kind_of(const char *text);
