/* Release by scope. Initialise at the declaration; exit and exec skip these. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline void drop_memory(void *pointer)
{
    free(*(void **)pointer);
}

static inline void drop_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void drop_dir(DIR **dir)
{
    if (*dir)
        closedir(*dir);
}

/* Hands a descriptor over to its next owner. */
static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

#define AUTO_FREE __attribute__((cleanup(drop_memory)))
#define AUTO_CLOSE __attribute__((cleanup(drop_fd)))
#define AUTO_DIR __attribute__((cleanup(drop_dir)))
