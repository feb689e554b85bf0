/* Reads logs, tracebacks and pasted nvidia-smi output, a line at a time in constant memory. */
#pragma once

#include "doctor/findings.h"

enum { LOG_LONGEST_LINE = 65536 };

struct log;

/* NULL if memory is short. */
struct log *log_new(void);
/* A line of a pasted script `is_code`: it tells of circumstances, but its messages are no events.
 */
void log_read_line(struct log *log, const char *text, size_t length, size_t number, bool is_code);
void log_judge(struct log *log, struct findings *findings);
void log_free(struct log **log);
