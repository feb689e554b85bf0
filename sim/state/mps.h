/* What the MPS daemon, its server and libcuda say to each other. The real protocol is unpublished,
 * so only the socket's kind and place follow it. */
#pragma once

#include "state/state.h"

#include <limits.h>
#include <sys/un.h>

#define MPS_PIPE_VARIABLE "CUDA_MPS_PIPE_DIRECTORY"
#define MPS_LIMIT_VARIABLE "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"
#define MPS_DEFAULT_PIPES "/tmp/nvidia-mps"
/* The first packet on a connection. */
#define MPS_HELLO_CLIENT "client"
#define MPS_HELLO_UI "ui"

/* The answer to a client. A later packet is one int: the code that all its calls now fail with. */
struct mps_welcome {
    int status, server;
    struct visible devices;
    char memory_limits[512]; /* by the server's ordinals */
};

struct mps_path {
    char text[PATH_MAX];
};

/* The folder as this process's environment names it. */
const char *mps_pipe_folder(void);
/* Where that lies on the host: `usual` is under the sysroot, to leave a real daemon alone. */
struct mps_path mps_place(const char *folder, const char *usual);
/* The address of a socket in the folder that is open as `folder`. */
struct sockaddr_un mps_address(int folder, const char *name);
/* Connects to the control socket and says hello. Returns the connection, or -1. */
int mps_connect(const char *hello);
/* How many clients a server takes on the device. */
int mps_most_clients(const struct machine *machine, int device);

static inline bool is_before_volta(const struct machine *machine, int device)
{
    return machine->devices[gpu_of(device)].capability < CAPABILITY(7, 0);
}
