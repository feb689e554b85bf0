/* A small nvidia-modprobe: -f makes the node of a capability, or puts its owner and mode right. */
#include "state/capabilities.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The last line with the key counts, so appending to the plain file acts as writing to /proc. */
static long read_key(FILE *file, const char *key)
{
    long value = -1;
    char line[128];
    fseek(file, 0, SEEK_SET);
    while (fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0)
            value = strtol(line + strlen(key), NULL, 10);
    return value;
}

int main(int argc, char **argv)
{
    const char *folder = getenv(STATE_VARIABLE);
    if (argc != 3 || strcmp(argv[1], "-f") != 0 || !folder) {
        fputs("nvidia-modprobe: this stand-in from gpuset-sim takes only -f FILE\n", stderr);
        return 1;
    }
    FILE *file = fopen(argv[2], "re");
    if (!file)
        return 1;
    long minor = read_key(file, "DeviceFileMinor:"), mode = read_key(file, "DeviceFileMode:");
    bool may_modify = read_key(file, "DeviceFileModify:") != 0;
    fclose(file);
    if (minor < 0 || mode < 0 || !may_modify)
        return may_modify;
    char node[PATH_MAX];
    snprintf(node, sizeof node, "%s" CAPABILITY_NODES "/nvidia-cap%ld", folder, minor);
    mknod(node, S_IFREG, 0);
    /* The real one is setuid. This one does what its caller may. */
    return chown(node, 0, 0) < 0 || chmod(node, (mode_t)mode) < 0;
}
