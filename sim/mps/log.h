/* control.log and server.log. */
#pragma once

/* Appends to that file in the log folder; -1 if it cannot. */
int log_open(const char *name);
/* Does nothing if `fd` is -1. */
__attribute__((format(printf, 4, 5))) void log_line(int fd, const char *role, int pid,
                                                    const char *format, ...);
const char *log_folder(void);
