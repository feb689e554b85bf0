/* The parts of the benchmark that an interpreter would disturb.
 *   race ROUNDS COMMAND [-- COMMAND]...   prints each one's median ns and peak KiB, taking turns
 *   loop COUNT WIDTH COMMAND              the bare posix_spawn loop
 *   stamp FILE MS [FIFO]                  appends when it started and when it ended */
#include <fcntl.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_COMMANDS = 8, MOST_ROUNDS = 2000 };

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static int number(const char *word)
{
    return (int)strtol(word, NULL, 10);
}

static void start(char **words)
{
    pid_t pid;
    if (!words[0] || posix_spawn(&pid, words[0], NULL, NULL, words, environ) != 0)
        exit(1);
}

/* Returns its peak memory. */
static long finish(void)
{
    int status;
    struct rusage usage;
    if (wait4(-1, &status, 0, &usage) < 0 || status != 0)
        exit(1);
    return usage.ru_maxrss;
}

static int ascending(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static int race(int rounds, char **words)
{
    static int64_t times[MOST_COMMANDS][MOST_ROUNDS];
    char **commands[MOST_COMMANDS] = {words};
    long peaks[MOST_COMMANDS] = {0};
    int count = 1;
    for (; *words && count < MOST_COMMANDS; words++) {
        if (strcmp(*words, "--") == 0) {
            *words = NULL;
            commands[count++] = words + 1;
        }
    }
    for (int round = 0; round < rounds; round++) {
        for (int turn = 0; turn < count; turn++) {
            int i = (turn + round) % count;
            int64_t began = now();
            start(commands[i]);
            long peak = finish();
            times[i][round] = now() - began;
            peaks[i] = peak > peaks[i] ? peak : peaks[i];
        }
    }
    for (int i = 0; i < count; i++) {
        qsort(times[i], (size_t)rounds, sizeof times[i][0], ascending);
        fprintf(stderr, "%ld %ld\n", times[i][rounds / 2], peaks[i]);
    }
    return 0;
}

static int loop(int count, int width, char **words)
{
    for (int i = 0; i < count + width; i++) {
        if (i >= width)
            finish();
        if (i < count)
            start(words);
    }
    return 0;
}

static int stamp(const char *path, int milliseconds, const char *fifo)
{
    int64_t began = now();
    int log = open(path, O_WRONLY | O_APPEND | O_CREAT, 0600);
    if (fifo)
        close(open(fifo, O_RDONLY));
    usleep((useconds_t)milliseconds * 1000);
    _exit(dprintf(log, "%ld %ld\n", began, now()) < 0);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    if (strcmp(argv[1], "stamp") == 0)
        return stamp(argv[2], number(argv[3]), argv[4]);
    if (strcmp(argv[1], "loop") == 0)
        return loop(number(argv[2]), number(argv[3]), argv + 4);
    return number(argv[2]) <= MOST_ROUNDS ? race(number(argv[2]), argv + 3) : 2;
}
