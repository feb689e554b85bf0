/* The control daemon. It also keeps the client list, which the real one leaves to its server. */
#pragma once

#include "state/mps.h"

#include <stdio.h>
#include <sys/types.h>
#include <time.h>

enum { MAX_PEERS = 900, LONGEST_REPLY = 64 * 1024 };

struct peer {
    int fd;
    enum { PEER_GONE, PEER_NEW, PEER_UI, PEER_QUITTER, PEER_PENDING, PEER_CLIENT } role;
    pid_t pid;
    uid_t uid;
};

struct daemon {
    const struct machine *machine;
    int folder, listener, log, server_log;
    struct peer peers[MAX_PEERS];
    int peer_count;

    struct mps_welcome server; /* `server.server` is 0 while there is none */
    int server_channel;
    uid_t server_uid;
    bool server_closing;

    /* For the next server. */
    double thread_percentage;
    char memory_limits[512];

    bool quitting;
    time_t force_at; /* 0: quit waits for ever */
};

/* Returns the exit status of the program that was started. */
int daemon_run(const struct machine *machine, bool foreground);

/* For commands.c. */
int daemon_count_clients(const struct daemon *daemon);
bool daemon_start_server(struct daemon *daemon, uid_t uid);
void daemon_stop_server(struct daemon *daemon);
/* Its CUDA calls fail with `code` from now on. */
void daemon_dismiss(struct peer *client, int code);

/* Carries out one line from a front end. */
void command_run(struct daemon *daemon, const char *line, FILE *reply);
