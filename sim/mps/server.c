/* nvidia-cuda-mps-server: holds a context on every device of the daemon. Its input is a socket to
 * the daemon, and its output the log. It outlives a daemon that is killed. */
#include "cuda/mask.h"
#include "cuda/types.h"
#include "mps/lifetime.h"
#include "mps/log.h"
#include "state/contexts.h"
#include "state/mps.h"

#include <poll.h>
#include <sys/socket.h>

#define SAY(...) log_line(STDOUT_FILENO, "Server", getpid(), __VA_ARGS__)

enum { MIB = 1 << 20, CONTEXT_ON_GPU = 25 * MIB, CONTEXT_ON_SLICE = 60 * MIB };

static void drop_old_beside_new(const struct machine *machine, struct visible *set)
{
    struct visible modern = {0};
    for (int i = 0; i < set->count; i++)
        if (!is_before_volta(machine, set->devices[i]))
            modern.devices[modern.count++] = set->devices[i];
    if (modern.count)
        *set = modern;
}

static int start(struct machine *machine, struct visible *set)
{
    static struct tenancy tenancies[MAX_VISIBLE];
    TRY(machine->cuda_init_error);
    TRY(choose_visible(machine, getenv("CUDA_VISIBLE_DEVICES"), getenv("CUDA_DEVICE_ORDER"), set));
    drop_old_beside_new(machine, set);
    for (int i = 0; i < set->count; i++) {
        int device = set->devices[i];
        SAY("Creating server context on device %d (%s)", i, machine->devices[device].name);
        int64_t size = is_slice(device) ? CONTEXT_ON_SLICE : CONTEXT_ON_GPU;
        size *= has_quirk(machine, "heavy-mps-server") ? 10 : 1;
        enum admission admission = context_resize(machine, &tenancies[i], device, size);
        if (admission != ADMITTED)
            return admission == REFUSED_BUSY ? DRV_DEVICE_UNAVAILABLE : DRV_OUT_OF_MEMORY;
    }
    return DRV_SUCCESS;
}

#define TEXT_OF(name, code, text) status == (code) ? (text):

int main(void)
{
    struct machine *machine = machine_map(getenv(STATE_VARIABLE));
    struct mps_welcome welcome = {.server = getpid()};
    SAY("Startup");
    SAY("Initializing server process");
    int status = machine ? start(machine, &welcome.devices) : DRV_NO_DEVICE;
    if (status != DRV_SUCCESS) {
        SAY("Driver initialization failed with: %s", DRV_ERRORS(TEXT_OF) "");
        return 1;
    }
    SAY("Server has started");
    if (send(STDIN_FILENO, &welcome, sizeof welcome, MSG_NOSIGNAL) < 0)
        return 1;
    /* The daemon asks it to end with one byte. */
    struct pollfd daemon = {.fd = STDIN_FILENO, .events = POLLIN};
    while (machine_is_there()) {
        char byte;
        if (poll(&daemon, 1, LOOK_FOR_MACHINE_MS) <= 0)
            continue;
        if (recv(daemon.fd, &byte, 1, 0) > 0)
            break;
        daemon.fd = -1;
    }
    SAY("Exiting");
    return 0;
}
