/* Finds the MPS daemon that a client would reach, without connecting to it. */
#include "base/files.h"
#include "base/scope.h"
#include "doctor/live/facts.h"
#include "machine/mask.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* The kernel gives the daemon and its server the same short name. */
static bool is_mps(const struct process *process)
{
    return !process->dead && same_string(process->name, "nvidia-cuda-mps");
}

static void read_daemon(struct mps *mps)
{
    AUTO_TEXT struct text command = {0}, environment = {0};
    process_command(mps->daemon, &command);
    mps->serves_all_users = strstr(text_string(&command), "-multiuser-server");
    process_environment(mps->daemon, &environment);
    const char *mask = environment_value(&environment, MASK_VARIABLE);
    copy_string(mps->mask, sizeof mps->mask, mask ? mask : "");
    AUTO_FREE struct process *children = NULL;
    size_t count = 0;
    process_descendants(mps->daemon, &children, &count);
    for (size_t i = 0; i < count && !mps->server; i++) {
        if (!is_mps(&children[i]))
            continue;
        mps->server = children[i].pid;
        mps->server_user = children[i].uid;
        mps->server_user_name = user_name(children[i].uid);
    }
}

void read_mps(struct mps *mps, const struct subject *client)
{
    char folder[PATH_MAX / 2], path[PATH_MAX], text[32];
    const char *chosen = variable(client, PIPE_VARIABLE);
    if (chosen)
        snprintf(folder, sizeof folder, "/proc/%d/%s/%s", client->process.pid,
                 *chosen && *chosen != '/' ? "cwd" : "root", chosen);
    else
        system_path(folder, sizeof folder, "/tmp/nvidia-mps");
    struct stat file;
    snprintf(path, sizeof path, "%s/control", folder);
    mps->has_socket = stat(path, &file) == 0 && S_ISSOCK(file.st_mode);
    /* The socket can outlive the daemon. */
    snprintf(path, sizeof path, "%s/nvidia-cuda-mps-control.pid", folder);
    if (!mps->has_socket || stat(path, &file) < 0 || !S_ISREG(file.st_mode) ||
        read_small_file(path, text, sizeof text) < 0)
        return;
    struct process daemon;
    if (process_read((pid_t)strtol(text, NULL, 10), &daemon) && is_mps(&daemon)) {
        mps->daemon = daemon.pid;
        mps->daemon_user = daemon.uid;
        read_daemon(mps);
    }
}
