#include "state/capabilities.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ANYBODY_READS = 0444 };

int capability_minor(struct capability capability)
{
    return 4 + 135 * capability.gpu_minor + 9 * capability.gpu_instance +
           capability.compute_instance;
}

static void access_path(char path[PATH_MAX], const char *folder, struct capability capability)
{
    char part[16] = "";
    if (capability.compute_instance != WHOLE_INSTANCE)
        snprintf(part, sizeof part, "/ci%d", capability.compute_instance);
    snprintf(path, PATH_MAX, "%s" CAPABILITIES "/gpu%d/mig/gi%d%s/access", folder,
             capability.gpu_minor, capability.gpu_instance, part);
}

static void put_readable(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, ANYBODY_READS);
    if (fd < 0)
        return;
    fchmod(fd, ANYBODY_READS);
    dprintf(fd, "%s", text);
    close(fd);
}

void capability_add(const char *folder, struct capability capability)
{
    char path[PATH_MAX], text[96];
    int minor = capability_minor(capability);
    access_path(path, folder, capability);
    char *name = strrchr(path, '/');
    if (!name)
        return;
    *name = '\0';
    if (mkdir(path, 0777) == 0)
        chmod(path, 0777);
    *name = '/';
    snprintf(text, sizeof text, CAPABILITY_TEXT, minor, ANYBODY_READS);
    put_readable(path, text);
    snprintf(path, sizeof path, "%s" CAPABILITY_NODES "/nvidia-cap%d", folder, minor);
    put_readable(path, "");
}

/* The node under /dev stays behind, since the kernel neither makes nor removes one. */
void capability_remove(const char *folder, struct capability capability)
{
    char path[PATH_MAX];
    access_path(path, folder, capability);
    char *name = strrchr(path, '/');
    if (!name || unlink(path) < 0)
        return;
    *name = '\0';
    rmdir(path);
}
