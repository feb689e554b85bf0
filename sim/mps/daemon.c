#include "mps/daemon.h"

#include "cuda/types.h"
#include "mps/lifetime.h"
#include "mps/log.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define PID_FILE "nvidia-cuda-mps-control.pid"
#define SERVER_NAME "nvidia-cuda-mps-server"
#define SAY(...) log_line(daemon->log, "Control", getpid(), __VA_ARGS__)
#define SERVER_SAYS(...) log_line(daemon->server_log, "Server", daemon->server.server, __VA_ARGS__)

static int count_role(const struct daemon *daemon, unsigned role)
{
    int count = 0;
    for (int i = 0; i < daemon->peer_count; i++)
        count += daemon->peers[i].role == role;
    return count;
}

int daemon_count_clients(const struct daemon *daemon)
{
    return count_role(daemon, PEER_CLIENT);
}

static void hang_up(struct peer *peer)
{
    close(peer->fd);
    peer->role = PEER_GONE;
}

void daemon_dismiss(struct peer *client, int code)
{
    send(client->fd, &code, sizeof code, MSG_NOSIGNAL);
    hang_up(client);
}

static void become_server(const struct daemon *daemon, int channel, uid_t uid)
{
    char path[PATH_MAX + sizeof SERVER_NAME] = "";
    if (readlink("/proc/self/exe", path, PATH_MAX) < 0)
        return;
    memcpy(strrchr(path, '/') + 1, SERVER_NAME, sizeof SERVER_NAME);
    dup2(channel, STDIN_FILENO);
    dup2(daemon->server_log, STDOUT_FILENO);
    if (uid == geteuid() || (setgroups(0, NULL) == 0 && setgid(uid) == 0 && setuid(uid) == 0))
        execl(path, SERVER_NAME, NULL);
}

static void reap_server(struct daemon *daemon, pid_t pid)
{
    int status = 0;
    waitpid(pid, &status, 0);
    SAY("Server %d exited with status %d", pid,
        WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    close(daemon->server_channel);
    daemon->server.server = 0;
    daemon->server_closing = false;
    for (int i = 0; i < daemon->peer_count; i++)
        if (daemon->peers[i].role == PEER_CLIENT)
            daemon_dismiss(&daemon->peers[i], DRV_MPS_RPC_FAILURE);
}

bool daemon_start_server(struct daemon *daemon, uid_t uid)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    pid_t pid = fork();
    if (pid == 0) {
        become_server(daemon, ends[1], uid);
        _exit(1);
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return false;
    }
    SAY("Starting new server %d for user %u", pid, uid);
    daemon->server_channel = ends[0];
    daemon->server_uid = uid;
    if (recv(ends[0], &daemon->server, sizeof daemon->server, 0) != sizeof daemon->server) {
        reap_server(daemon, pid);
        return false;
    }
    memcpy(daemon->server.memory_limits, daemon->memory_limits, sizeof daemon->memory_limits);
    SAY("NEW SERVER %d: Ready", pid);
    return true;
}

void daemon_stop_server(struct daemon *daemon)
{
    if (!daemon->server.server)
        return;
    SAY("Try shutting down server %d, backoff is disabled", daemon->server.server);
    send(daemon->server_channel, "q", 1, MSG_NOSIGNAL);
    reap_server(daemon, daemon->server.server);
}

static void turn_away(struct peer *client)
{
    struct mps_welcome refusal = {.status = DRV_MPS_CONNECTION_FAILED};
    send(client->fd, &refusal, sizeof refusal, MSG_NOSIGNAL);
    hang_up(client);
}

/* Another user's client waits until the server has no clients, and then gets a new one. */
static void serve(struct daemon *daemon, struct peer *client)
{
    bool suits = daemon->server_uid == client->uid && !daemon->server_closing;
    if (daemon->quitting) {
        turn_away(client);
        return;
    }
    if (!suits && daemon_count_clients(daemon))
        return;
    if (!suits)
        daemon_stop_server(daemon);
    if (!daemon->server.server && !daemon_start_server(daemon, client->uid)) {
        turn_away(client);
        return;
    }
    client->role = PEER_CLIENT;
    SERVER_SAYS("Received new client request from PID %d", client->pid);
    send(client->fd, &daemon->server, sizeof daemon->server, MSG_NOSIGNAL);
}

static void greet(struct daemon *daemon, struct peer *peer, const char *hello)
{
    if (strcmp(hello, MPS_HELLO_CLIENT) == 0) {
        bool ready = daemon->server.server && daemon->server_uid == peer->uid;
        SAY("User did not send valid credentials"); /* the real one says so in healthy runs */
        SAY("NEW CLIENT %d from user %u: %s", peer->pid, peer->uid,
            ready ? "Server already exists" : "Server is not ready, push client to pending list");
        peer->role = PEER_PENDING;
    } else if (strcmp(hello, MPS_HELLO_UI) == 0 && count_role(daemon, PEER_UI) == 0) {
        SAY("NEW UI");
        peer->role = PEER_UI;
        send(peer->fd, "", 1, MSG_NOSIGNAL);
    } else {
        hang_up(peer);
    }
}

/* A reply ends in a NUL, since an empty packet would read as the end. */
static void answer(struct daemon *daemon, struct peer *ui, const char *line)
{
    static char reply[LONGEST_REPLY];
    reply[0] = '\0';
    FILE *stream = fmemopen(reply, sizeof reply - 1, "w");
    if (!stream) {
        hang_up(ui);
        return;
    }
    SAY("Cmd:%s", line);
    bool may = ui->uid == geteuid() || ui->uid == 0 || strncmp(line, "get_", 4) == 0 ||
               strncmp(line, "ps", 2) == 0;
    if (may)
        command_run(daemon, line, stream);
    else
        fputs("Permission denied\n", stream);
    fclose(stream);
    if (may && daemon->quitting && strncmp(line, "quit", 4) == 0)
        ui->role = PEER_QUITTER;
    else
        send(ui->fd, reply, strlen(reply) + 1, MSG_NOSIGNAL);
}

static void hear(struct daemon *daemon, struct peer *peer)
{
    char packet[1024] = "";
    if (recv(peer->fd, packet, sizeof packet - 1, 0) <= 0) {
        if (peer->role == PEER_UI)
            SAY("UI closed");
        if (peer->role == PEER_CLIENT)
            SERVER_SAYS("Client process %d disconnected", peer->pid);
        hang_up(peer);
    } else if (peer->role == PEER_NEW) {
        greet(daemon, peer, packet);
    } else if (peer->role == PEER_UI) {
        answer(daemon, peer, packet);
    }
}

static void admit(struct daemon *daemon)
{
    struct ucred who;
    socklen_t size = sizeof who;
    int fd = accept4(daemon->listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        return;
    SAY("Accepting connection...");
    if (daemon->peer_count == MAX_PEERS || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &who, &size) < 0)
        close(fd);
    else
        daemon->peers[daemon->peer_count++] = (struct peer){fd, PEER_NEW, who.pid, who.uid};
}

static void turn(struct daemon *daemon)
{
    struct pollfd watched[MAX_PEERS + 2];
    int count = 0;
    for (int i = 0; i < daemon->peer_count; i++)
        if (daemon->peers[i].role != PEER_GONE)
            daemon->peers[count++] = daemon->peers[i];
    daemon->peer_count = count;
    for (int i = 0; i < count; i++)
        watched[i] = (struct pollfd){.fd = daemon->peers[i].fd, .events = POLLIN};
    watched[count] = (struct pollfd){.fd = daemon->listener, .events = POLLIN};
    watched[count + 1] = (struct pollfd){.fd = daemon->server.server ? daemon->server_channel : -1,
                                         .events = POLLIN};
    if (poll(watched, (nfds_t)count + 2, LOOK_FOR_MACHINE_MS) <= 0)
        return;
    if (watched[count + 1].revents)
        reap_server(daemon, daemon->server.server);
    for (int i = 0; i < count; i++)
        if (watched[i].revents && daemon->peers[i].role != PEER_GONE)
            hear(daemon, &daemon->peers[i]);
    if (daemon->server_closing && daemon_count_clients(daemon) == 0)
        daemon_stop_server(daemon);
    for (int i = 0; i < count; i++)
        if (daemon->peers[i].role == PEER_PENDING)
            serve(daemon, &daemon->peers[i]);
    if (watched[count].revents)
        admit(daemon);
}

static bool has_quit(const struct daemon *daemon)
{
    return daemon->quitting && (daemon_count_clients(daemon) == 0 ||
                                (daemon->force_at && time(NULL) >= daemon->force_at));
}

static int listen_at(int folder, const char *name, mode_t mode)
{
    struct sockaddr_un address = mps_address(folder, name);
    if (strlen(mps_pipe_folder()) + 1 + strlen(name) >= sizeof address.sun_path)
        return -1;
    unlinkat(folder, name, 0);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        fchmodat(folder, name, mode, 0) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool make_files(struct daemon *daemon)
{
    if (listen_at(daemon->folder, "control_privileged", 0755) < 0)
        return false;
    daemon->listener = listen_at(daemon->folder, "control", 0666);
    mkfifoat(daemon->folder, "log", 0777);
    int fd = openat(daemon->folder, PID_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return false;
    dprintf(fd, "%d\n", getpid());
    close(fd);
    return daemon->listener >= 0;
}

/* Descriptors other than the standard three stay open, as nothing says that the real one closes
 * them. The parent returns when `ready` is closed, whether or not we could listen. */
static void go_to_background(int *ready)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0)
        exit(1);
    close(ends[child != 0]);
    char byte;
    if (child != 0)
        exit(TEMP_FAILURE_RETRY(read(ends[0], &byte, 1)) < 0);
    *ready = ends[1];
    setsid();
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
}

static int prepare(struct daemon *daemon, bool foreground)
{
    const char *percentage = getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
    const char *limits = getenv(MPS_LIMIT_VARIABLE);
    daemon->thread_percentage = percentage ? strtod(percentage, NULL) : 100;
    snprintf(daemon->memory_limits, sizeof daemon->memory_limits, "%s", limits ? limits : "");

    struct mps_path place = mps_place(mps_pipe_folder(), MPS_DEFAULT_PIPES);
    umask(0);
    mkdir(place.text, 0777);
    daemon->folder = open(place.text, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int lock = openat(daemon->folder, "control_lock", O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0) {
        fputs(lock < 0 ? "Cannot open the lock file in the pipe directory\n"
                       : "An instance of this daemon is already running\n",
              stderr);
        return -1;
    }
    daemon->log = foreground ? STDOUT_FILENO : log_open("control.log");
    daemon->server_log = log_open("server.log");
    if (daemon->server_log < 0)
        fprintf(stderr,
                "Warning: Failed writing log files to directory [%s]. No logs will be available.\n",
                log_folder());
    return 0;
}

int daemon_run(const struct machine *machine, bool foreground)
{
    static struct daemon only;
    struct daemon *daemon = &only;
    int ready = -1;
    daemon->machine = machine;
    if (prepare(daemon, foreground) < 0)
        return 1;
    signal(SIGCHLD, SIG_DFL);
    if (!foreground)
        go_to_background(&ready);
    if (!make_files(daemon))
        return 1;
    SAY("Starting control daemon using socket %s/control", mps_pipe_folder());
    SAY("To connect CUDA applications to this daemon, set env " MPS_PIPE_VARIABLE "=%s",
        mps_pipe_folder());
    if (ready >= 0)
        close(ready);
    while (!has_quit(daemon) && machine_is_there())
        turn(daemon);
    daemon_stop_server(daemon);
    /* The sockets stay behind. */
    unlinkat(daemon->folder, PID_FILE, 0);
    unlinkat(daemon->folder, "log", 0);
    SAY("Exit with status 0");
    return 0;
}
