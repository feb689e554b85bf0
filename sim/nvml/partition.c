#include "nvml/partition.h"

#include "state/capabilities.h"
#include "state/contexts.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

static struct ml_gpu_instance {
    char unused;
} handles[MAX_GPUS * MAX_INSTANCES];

static int open_in_machine(const char *name)
{
    char path[PATH_MAX];
    const char *folder = getenv(STATE_VARIABLE);
    snprintf(path, sizeof path, "%s%s", folder ? folder : "", name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

int take_turn(void)
{
    int fd = open_in_machine("/" STATE_FILE);
    if (fd >= 0)
        TEMP_FAILURE_RETRY(flock(fd, LOCK_EX));
    return fd;
}

void end_turn(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

int require_config(void)
{
    if (caller_is_root())
        return ML_SUCCESS;
    int fd = open_in_machine(CAPABILITY_NODES "/nvidia-cap1");
    if (fd < 0)
        return ML_NO_PERMISSION;
    close(fd);
    return ML_SUCCESS;
}

ml_gpu_instance instance_handle(int gpu, int id)
{
    return &handles[gpu * MAX_INSTANCES + id];
}

int enter_instance(const char *function, bool arguments_valid, ml_gpu_instance handle,
                   struct within *within)
{
    uintptr_t number = (uintptr_t)handle - (uintptr_t)handles;
    TRY(enter(function, arguments_valid && number < sizeof handles));
    int gpu = (int)(number / MAX_INSTANCES), id = (int)(number % MAX_INSTANCES);
    struct target target;
    TRY(resolve_handle(function, handle_of(gpu), &target));
    TRY(require_config());
    struct instance *instance = &session.machine->partitions[gpu].instances[id];
    *within = (struct within){gpu, id, instance, profile_at(target.gpu, instance->profile)};
    return instance->present ? ML_SUCCESS : ML_INVALID_ARGUMENT;
}

struct device *slice_within(const struct within *within, int slot)
{
    struct device *slice = &session.machine->devices[slice_number(within->gpu, slot)];
    return slice->present && slice->gpu_instance == within->id ? slice : NULL;
}

/* The switch is accepted either way. Whether it has happened comes back in `activation`. */
int nvmlDeviceSetMigMode(ml_handle handle, unsigned mode, int *activation)
{
    ENTER_DEVICE(handle, activation && mode <= 1);
    TRY(is_slice(target.number) ? ML_NOT_SUPPORTED : ask(target.gpu, FACT_MIG_MODE));
    if (!caller_is_root())
        return ML_NO_PERMISSION;
    IN_TURN;
    struct machine *machine = session.machine;
    struct device *gpu = &machine->devices[target.number];
    bool in_use = device_in_use(machine, target.number) || units_taken(machine, target.number) ||
                  machine->partitions[target.number].frozen;
    bool needs_reset = gpu->capability < CAPABILITY(9, 0);
    *activation = gpu->mig_mode == mode ? ML_SUCCESS
                  : in_use              ? ML_IN_USE
                  : needs_reset         ? gpu->reset_error
                                        : ML_SUCCESS;
    gpu->mig_switch_pending = *activation != ML_SUCCESS;
    if (*activation == ML_SUCCESS)
        gpu->mig_mode = mode;
    if (gpu->mig_mode)
        gpu->compute_mode = MODE_DEFAULT;
    else if (*activation == ML_SUCCESS)
        gpu->unknown &= ~FACT_UTILIZATION;
    return ML_SUCCESS;
}
