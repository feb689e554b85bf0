#include "cuda/driver.h"

#include "state/faults.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct driver driver;

static pthread_once_t mapping = PTHREAD_ONCE_INIT, starting = PTHREAD_ONCE_INIT;
static int start_status;
static _Atomic pid_t started_in;

static void map(void)
{
    driver.machine = machine_map(getenv(STATE_VARIABLE));
}

struct machine *mapped_machine(void)
{
    pthread_once(&mapping, map);
    return driver.machine;
}

/* The nodes stay open for the life of the process, as with the real driver. */
static int open_nodes(const struct machine *machine)
{
    const char *folder = getenv(STATE_VARIABLE);
    if (machine_open_node(folder, machine->wsl ? "dxg" : "nvidiactl") < 0)
        return DRV_NO_DEVICE;
    return machine->wsl || machine_open_node(folder, "nvidia-uvm") >= 0 ? DRV_SUCCESS : DRV_UNKNOWN;
}

static int start_on(struct machine *machine)
{
    wait_init_delay(machine);
    TRY(machine->cuda_init_error);
    TRY(open_nodes(machine));
    for (int gpu = 0; gpu < machine->gpu_count; gpu++)
        if (machine->devices[gpu].fabric == FABRIC_NOT_STARTED ||
            machine->devices[gpu].fabric == FABRIC_IN_PROGRESS)
            return DRV_SYSTEM_NOT_READY;
    TRY(mps_attach(&driver.mps));
    if (driver.mps.server)
        return choose_among_served(machine, &driver.mps.devices, getenv("CUDA_VISIBLE_DEVICES"),
                                   &driver.visible);
    return choose_visible(machine, getenv("CUDA_VISIBLE_DEVICES"), getenv("CUDA_DEVICE_ORDER"),
                          &driver.visible);
}

static void start(void)
{
    driver.machine->cuda_inits++;
    start_status = start_on(driver.machine);
    if (start_status == DRV_SUCCESS)
        started_in = getpid();
}

int cuInit(unsigned flags)
{
    if (flags)
        return DRV_INVALID_VALUE;
    if (started_in && started_in != getpid())
        return DRV_NOT_INITIALIZED;
    if (!mapped_machine())
        return DRV_NO_DEVICE;
    TRY(fault_for(driver.machine, __func__));
    pthread_once(&starting, start);
    return start_status;
}

int cuDriverGetVersion(int *version)
{
    if (!version)
        return DRV_INVALID_VALUE;
    if (!mapped_machine())
        return DRV_NO_DEVICE;
    TRY(fault_for(driver.machine, __func__));
    *version = machine_cuda_version(driver.machine);
    return DRV_SUCCESS;
}

int enter(const char *function, bool arguments_valid)
{
    if (started_in != getpid())
        return DRV_NOT_INITIALIZED;
    TRY(fault_for(driver.machine, function));
    TRY(mps_verdict());
    return arguments_valid ? DRV_SUCCESS : DRV_INVALID_VALUE;
}

int enter_device(const char *function, bool arguments_valid, int ordinal)
{
    TRY(enter(function, arguments_valid));
    if (ordinal < 0 || ordinal >= driver.visible.count)
        return DRV_INVALID_DEVICE;
    return refusal_in(device_at(ordinal)->refuse, function);
}

#define DESCRIPTION(name, code, text) {code, "CUDA_ERROR_" #name, text},

static int describe(int code, bool by_name, const char **answer)
{
    static const struct {
        int code;
        const char *name, *text;
    } errors[] = {{DRV_SUCCESS, "CUDA_SUCCESS", "no error"}, DRV_ERRORS(DESCRIPTION)};
    if (!answer)
        return DRV_INVALID_VALUE;
    *answer = NULL;
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].code == code)
            *answer = by_name ? errors[i].name : errors[i].text;
    return *answer ? DRV_SUCCESS : DRV_INVALID_VALUE;
}

int cuGetErrorName(int code, const char **name)
{
    return describe(code, true, name);
}

int cuGetErrorString(int code, const char **text)
{
    return describe(code, false, text);
}
