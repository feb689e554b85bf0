#include "mps/log.h"

#include "state/mps.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_LOGS "/var/log/nvidia-mps"

const char *log_folder(void)
{
    const char *folder = getenv("CUDA_MPS_LOG_DIRECTORY");
    return folder ? folder : DEFAULT_LOGS;
}

int log_open(const char *name)
{
    struct mps_path place = mps_place(log_folder(), DEFAULT_LOGS);
    /* The sysroot belongs to whoever made the machine, but /var/log is root's. */
    if (geteuid() == 0 || getenv("CUDA_MPS_LOG_DIRECTORY"))
        mkdir(place.text, 0755);
    int folder = open(place.text, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    close(folder);
    return fd;
}

void log_line(int fd, const char *role, int pid, const char *format, ...)
{
    char moment[32], message[1024];
    struct timespec now;
    struct tm parts;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(moment, sizeof moment, "%F %T", localtime_r(&now.tv_sec, &parts));
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    if (fd >= 0)
        dprintf(fd, "[%s.%03ld %s %5d] %s\n", moment, now.tv_nsec / 1000000, role, pid, message);
}
