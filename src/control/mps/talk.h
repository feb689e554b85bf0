/* Runs NVIDIA's control program. Every call has a deadline, and of the replies only pids are read.
 */
#pragma once

#include "base/error.h"
#include "machine/mps_processes.h"

enum { MOST_CLIENTS = 2048 };

struct mps_clients {
    int count;
    struct {
        pid_t pid, server;
    } at[MOST_CLIENTS];
};

/* Fails, and names the package, if the program is not on PATH. */
int mps_check_installed(struct error *err);
/* Starts the daemon of a pipe folder, which also gets the logs, and waits until it answers. */
int mps_launch(const char *folder, const char *uuids, const char *job, struct error *err);
/* Fails with ETIMEDOUT or ECONNREFUSED. A command that the daemon rejects is no failure. */
int mps_ask(const char *folder, const char *command, struct text *reply, struct error *err);
int mps_list_clients(const char *folder, struct mps_clients *clients, struct error *err);
/* From a reply to get_client_list. */
void mps_add_clients(struct mps_clients *clients, pid_t server, const char *reply);
bool mps_has_client(const struct mps_clients *clients, pid_t pid);
/* Cancels the GPU work of the clients that descend from `root` or are it, or with 0 of all.
 * A signal to a client with work in flight can hang the others. */
void mps_terminate_clients(const char *folder, pid_t root);
