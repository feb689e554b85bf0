/* closefds COMMAND...: runs it with only the standard streams open, as daemons and Popen do. */
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
    if (argc > 1)
        execvp(argv[1], argv + 1);
    perror("closefds");
    return 127;
}
