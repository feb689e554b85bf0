/* What a list of tasks needs to know of the shell's language. */
#pragma once

#include "launch/each/template.h"

/* Fills in a script's placeholders. An argument with a special character in it goes through a
 * variable, so that it stays text wherever the placeholder stands. */
void script_fill(const char *script, const struct filling *filling, struct text *filled);
/* `${1}` belongs to the shell. */
bool is_shell_parameter(const char *script, const char *at);
/* Is it more than words between blanks, the first of them a program? */
bool line_needs_shell(const char *line);
bool is_shell_program(const char *path);
/* NAME=value */
bool is_assignment(const char *word);
/* bash, which most people's lines are written for, wherever there is one. */
const char *shell_for_tasks(void);
