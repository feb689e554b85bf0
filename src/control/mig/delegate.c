#include "control/mig/delegate.h"

#include "base/child.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/quote.h"
#include "base/scope.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define KEEP_MODE "DeviceFileModify: 0"

static void make_node(const struct capability *capability)
{
    const char *words[] = {"nvidia-modprobe", "-f", capability->file, NULL};
    AUTO_TEXT struct text output = {0};
    if (access(capability->node, F_OK) < 0)
        child_output((char *const *)words, &output, 10 * SECOND, NULL);
}

void make_slice_nodes(const struct machine *machine)
{
    for (int i = 0; i < machine->device_count; i++) {
        struct capability pair[2];
        if (machine->devices[i].is_slice && slice_capabilities(&machine->devices[i], pair)) {
            make_node(&pair[0]);
            make_node(&pair[1]);
        }
    }
}

/* Without this line the next nvidia-modprobe, by any user, would give the node back to root. */
static int keep_mode(const struct capability *config)
{
    AUTO_CLOSE int fd =
        chmod(config->file, 0644) < 0 ? -1 : open(config->file, O_WRONLY | O_APPEND | O_CLOEXEC);
    return fd < 0 ? -1 : write_all(fd, KEEP_MODE "\n", strlen(KEEP_MODE "\n"));
}

int delegate_to(const struct capability *config, gid_t group, struct error *err)
{
    make_node(config);
    if (access(config->node, F_OK) < 0)
        return FAIL(err, ENOENT, "%s is missing; install nvidia-modprobe, which makes it",
                    config->node);
    if (chown(config->node, 0, group) == 0 && keep_mode(config) == 0 &&
        chmod(config->node, group ? 0440 : 0400) == 0)
        return 0;
    return FAIL(err, errno,
                "cannot hand over %s: %s; run this with sudo, or --dry-run prints the steps",
                config->node, strerror(errno));
}

static void add_step(struct text *text, const char *command, const char *path)
{
    text_add(text, command);
    text_add_shell_word(text, path);
    text_add_char(text, '\n');
}

void text_add_delegation(struct text *text, const struct capability *config, const char *group)
{
    add_step(text, "nvidia-modprobe -f ", config->file);
    add_step(text, "chmod u+w ", config->file);
    add_step(text, "echo '" KEEP_MODE "' >>", config->file);
    text_printf(text, "chgrp %s", group ? group : "root");
    add_step(text, " ", config->node);
    add_step(text, group ? "chmod 0440 " : "chmod 0400 ", config->node);
}
