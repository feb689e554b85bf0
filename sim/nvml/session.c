#include "nvml/session.h"

#include "state/faults.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct session session;

static pthread_mutex_t session_lock = PTHREAD_MUTEX_INITIALIZER;
static int references, control_node;
static struct ml_device {
    char unused;
} handles[MAX_DEVICES];

static bool is_nth_call(int nth)
{
    static _Atomic pid_t counting_for;
    static _Atomic int calls;
    pid_t self = getpid();
    if (atomic_exchange(&counting_for, self) != self)
        calls = 0;
    return ++calls == nth;
}

static int count_call(struct machine *machine, const char *function)
{
    machine->nvml_calls++;
    if (machine->fail_nth && is_nth_call(machine->fail_nth))
        return ML_UNKNOWN;
    return fault_for(machine, function);
}

int enter(const char *function, bool arguments_valid)
{
    if (!session.machine)
        return ML_UNINITIALIZED;
    TRY(count_call(session.machine, function));
    return arguments_valid ? ML_SUCCESS : ML_INVALID_ARGUMENT;
}

ml_handle handle_of(int number)
{
    return &handles[number];
}

int resolve_handle(const char *function, ml_handle handle, struct target *target)
{
    uintptr_t number = (uintptr_t)handle - (uintptr_t)handles;
    if (number >= MAX_DEVICES || !session.machine->devices[number].present)
        return ML_INVALID_ARGUMENT;
    const struct device *devices = session.machine->devices;
    *target = (struct target){(int)number, &devices[number], &devices[gpu_of((int)number)]};
    TRY(refusal_in(target->device->refuse, function));
    if (target->gpu->health == HEALTH_LOST || target->device->health == HEALTH_LOST)
        return ML_GPU_IS_LOST;
    return target->device->health == HEALTH_NO_PERMISSION ? ML_NO_PERMISSION : ML_SUCCESS;
}

int enter_device(const char *function, bool arguments_valid, ml_handle handle,
                 struct target *target)
{
    TRY(enter(function, arguments_valid));
    return resolve_handle(function, handle, target);
}

int ask(const struct device *device, enum fact fact)
{
    if (!(device->unknown & fact))
        return ML_SUCCESS;
    if (device->mig_mode && (fact == FACT_MEMORY || fact == FACT_PROCESSES))
        return ML_NO_PERMISSION;
    return ML_NOT_SUPPORTED;
}

bool caller_is_root(void)
{
    return geteuid() == 0 || session.machine->privileged;
}

int copy_out(const char *text, char *buffer, unsigned size)
{
    size_t needed = strlen(text) + 1;
    if (needed > size)
        return ML_INSUFFICIENT_SIZE;
    memcpy(buffer, text, needed);
    return ML_SUCCESS;
}

static int start(struct machine *machine, const char *folder, const char *function)
{
    machine->nvml_inits++;
    TRY(count_call(machine, function));
    if (references)
        return ML_SUCCESS;
    wait_init_delay(machine);
    TRY(machine->init_error);
    control_node = machine_open_node(folder, machine->wsl ? "dxg" : "nvidiactl");
    if (control_node < 0)
        return errno == ENOENT   ? ML_DRIVER_NOT_LOADED
               : errno == EACCES ? ML_NO_PERMISSION
                                 : ML_OPERATING_SYSTEM;
    session.gpu_count = machine_allowed_gpus(machine, session.gpus);
    session.machine = machine;
    return ML_SUCCESS;
}

static int initialise(const char *function)
{
    const char *folder = getenv(STATE_VARIABLE);
    pthread_mutex_lock(&session_lock);
    struct machine *machine = references ? session.machine : machine_map(folder);
    int status = machine ? start(machine, folder, function) : ML_DRIVER_NOT_LOADED;
    if (status == ML_SUCCESS)
        references++;
    else if (machine && !references)
        machine_unmap(machine);
    pthread_mutex_unlock(&session_lock);
    return status;
}

int nvmlInit(void)
{
    return initialise(__func__);
}

int nvmlInit_v2(void)
{
    return initialise(__func__);
}

/* Python's bindings start this way, with no flags. */
int nvmlInitWithFlags(unsigned flags)
{
    return flags ? ML_NOT_SUPPORTED : initialise(__func__);
}

int nvmlShutdown(void)
{
    pthread_mutex_lock(&session_lock);
    int status = enter(__func__, true);
    if (references && --references == 0) {
        close(control_node);
        machine_unmap(session.machine);
        session.machine = NULL;
    }
    pthread_mutex_unlock(&session_lock);
    return status;
}

int nvmlSystemGetDriverVersion(char *buffer, unsigned size)
{
    TRY(enter(__func__, buffer));
    const char *driver = session.machine->driver;
    return *driver ? copy_out(driver, buffer, size) : ML_UNKNOWN;
}

static int cuda_version(const char *function, int *version)
{
    TRY(enter(function, version));
    *version = machine_cuda_version(session.machine);
    return ML_SUCCESS;
}

int nvmlSystemGetCudaDriverVersion(int *version)
{
    return cuda_version(__func__, version);
}

int nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    return cuda_version(__func__, version);
}

const char *nvmlErrorString(int code)
{
    static const struct {
        int code;
        char text[44]; /* in place, as pointers would need relocating at each load */
    } errors[] = {
        {ML_SUCCESS, "Success"},
        {ML_UNINITIALIZED, "Uninitialized"},
        {ML_INVALID_ARGUMENT, "Invalid Argument"},
        {ML_NOT_SUPPORTED, "Not Supported"},
        {ML_NO_PERMISSION, "Insufficient Permissions"},
        {ML_NOT_FOUND, "Not Found"},
        {ML_INSUFFICIENT_SIZE, "Insufficient Size"},
        {ML_DRIVER_NOT_LOADED, "Driver Not Loaded"},
        {ML_TIMEOUT, "Timeout"},
        {ML_LIBRARY_NOT_FOUND, "NVML Shared Library Not Found"},
        {ML_FUNCTION_NOT_FOUND, "Function Not Found"},
        {ML_GPU_IS_LOST, "GPU is lost"},
        {ML_RESET_REQUIRED, "GPU requires reset"},
        {ML_OPERATING_SYSTEM, "GPU access blocked by the operating system"},
        {ML_LIB_RM_VERSION_MISMATCH, "Driver/library version mismatch"},
        {ML_IN_USE, "In use by another client"},
        {ML_MEMORY, "Insufficient Memory"},
        {ML_INSUFFICIENT_RESOURCES, "Insufficient Resources"},
        {ML_ARGUMENT_VERSION_MISMATCH, "Argument version mismatch"},
        {ML_NOT_READY, "System is not in ready state"},
        {ML_GPU_NOT_FOUND, "No GPUs were found"},
    };
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].code == code)
            return errors[i].text;
    return "Unknown Error";
}
