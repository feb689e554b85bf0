#include "machine/grant.h"

#include "base/array.h"
#include "base/cpus.h"
#include "base/scope.h"
#include "base/units.h"
#include "base/watchdog.h"
#include "machine/mask.h"
#include "machine/probe.h"

#include <limits.h>
#include <stdio.h>

static const struct {
    const char *name, *job_variable, *how_to_ask;
} schedulers[] = {
    [SCHEDULER_SLURM] = {"Slurm", "SLURM_JOB_ID", "ask sbatch or srun for one with --gres=gpu:1"},
    [SCHEDULER_PBS] = {"PBS", "PBS_JOBID", "ask qsub for one with -l select=1:ngpus=1"},
    [SCHEDULER_LSF] = {"LSF", "LSB_JOBID", "ask bsub for one with -gpu num=1"},
    [SCHEDULER_FLUX] = {"Flux", "FLUX_JOB_ID", "ask for one with --gpus-per-task=1"},
};

enum scheduler scheduler_find(const char **job)
{
    enum scheduler found = NO_SCHEDULER;
    const char *id = "";
    for (size_t i = SCHEDULER_SLURM; i < COUNT_OF(schedulers) && !found; i++) {
        const char *value = getenv(schedulers[i].job_variable);
        if (value && *value) {
            found = (enum scheduler)i;
            id = value;
        }
    }
    if (job)
        *job = id;
    return found;
}

int slurm_gpus_on_node(void)
{
    int count = 0;
    parse_int(getenv("SLURM_GPUS_ON_NODE"), 0, INT_MAX, &count);
    return count;
}

static int keep(struct grant *grant, const struct machine *machine, const struct device_list *named,
                struct error *err)
{
    grant->entries = named->count;
    for (int i = 0; i < named->count; i++) {
        char(*uuid)[UUID_SIZE] = ARRAY_PUSH(grant->uuids, grant->count);
        if (!uuid)
            return FAIL_NO_MEMORY(err);
        copy_string(*uuid, UUID_SIZE, machine->devices[named->at[i]].uuid);
    }
    return 0;
}

/* In a job, no mask may mean "all that the cgroup shows", or a step without GPUs. */
static int read_unmasked_job(struct grant *grant, const struct machine *machine,
                             enum scheduler scheduler, struct error *err)
{
    struct device_list gpus, shown = {0};
    gpus_in_pci_order(machine, &gpus);
    for (int i = 0; i < gpus.count; i++)
        list_add_expanded(&shown, machine, gpus.at[i]);
    int allocated = scheduler == SCHEDULER_SLURM ? slurm_gpus_on_node() : 0;
    if (allocated && allocated == shown.count) {
        snprintf(grant->reason, sizeof grant->reason, "the Slurm allocation");
        return keep(grant, machine, &shown, err);
    }
    if (allocated)
        snprintf(grant->reason, sizeof grant->reason,
                 "Slurm gave this step %d of the %d devices here, but " MASK_VARIABLE " is unset, "
                 "so nothing says which; drop --gpu-bind=none, or do not unset the variable",
                 allocated, shown.count);
    else
        snprintf(grant->reason, sizeof grant->reason,
                 "%s gave this job or step no GPU (" MASK_VARIABLE " is unset); %s, or, where "
                 "jobs get whole nodes, set the variable yourself",
                 schedulers[scheduler].name, schedulers[scheduler].how_to_ask);
    return 0;
}

/* Schedulers number by bus. Elsewhere only CUDA knows which card it holds to be the fastest. */
static bool only_cuda_knows(const struct machine *machine, const struct device_list *order,
                            const struct mask *mask)
{
    if (!mask->by_index || mask->named.count == 0 || mask->named.count == order->count)
        return false;
    return has_mixed_gpus(machine) && !same_string(getenv(ORDER_VARIABLE), PCI_ORDER);
}

static void ask_cuda(struct grant *grant, const struct machine *machine, struct device_list *named)
{
    struct probe probe = {0};
    if (probe_in_child(&probe, watchdog_limit(), &probe.error) < 0 || probe.code != DRV_SUCCESS) {
        probe.count = 0;
        snprintf(grant->reason, sizeof grant->reason,
                 "on mixed GPUs only CUDA can say which ones " MASK_VARIABLE " means, and it "
                 "failed (%.200s); set " ORDER_VARIABLE "=" PCI_ORDER " or use UUIDs",
                 probe.error.text);
    }
    named->count = 0;
    for (int i = 0; i < probe.count; i++) {
        int device = machine_find(machine, probe.devices[i].uuid);
        if (device >= 0)
            list_add(named, machine->devices[device].gpu);
    }
}

static void explain_mask(struct grant *grant, const char *value, const struct mask *mask,
                         enum scheduler scheduler)
{
    char *to = grant->reason;
    size_t size = sizeof grant->reason;
    int length = mask->fault_length < 60 ? (int)mask->fault_length : 60;
    const char *entry = value + mask->fault_start;
    if (mask->named.count)
        snprintf(to, size, MASK_VARIABLE "=%.120s", value);
    else if (scheduler && (!*value || *value == '-' || same_string(value, "NoDevFiles")))
        snprintf(to, size, "%s gave this job no GPU; %s", schedulers[scheduler].name,
                 schedulers[scheduler].how_to_ask);
    else if (!*value)
        snprintf(to, size, MASK_VARIABLE " is empty, which hides every GPU; unset it");
    else
        snprintf(to, size, MASK_VARIABLE "=%.120s hides every GPU, because '%.*s' %s; %s", value,
                 length, entry,
                 mask->fault == MASK_REPEAT ? "repeats an entry" : "names no device here",
                 scheduler ? "leave the value that the scheduler set" : "unset or correct it");
}

/* Where no cgroup hides the other jobs' GPUs, a mask that a script has set can name them. Slurm's
 * own lists count as the mask does only then, and only for whole GPUs. */
static bool strays_from_job(const struct machine *machine, const struct device_list *order,
                            const struct mask *mask)
{
    static const char *const lists[] = {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS"};
    int allocated = slurm_gpus_on_node();
    cpu_set_t owned = {0}, listed;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (getenv(lists[i]) && cpus_parse(getenv(lists[i]), &listed))
            CPU_OR(&owned, &owned, &listed);
    if (has_partitioned_gpu(machine) || !mask->by_index || !allocated ||
        allocated >= order->count || CPU_COUNT(&owned) == 0)
        return false;
    for (int i = 0; i < mask->named.count; i++)
        if (!CPU_ISSET(list_position(order, mask->named.at[i]), &owned))
            return true;
    return false;
}

int grant_read(struct grant *grant, const struct machine *machine, struct error *err)
{
    *grant = (struct grant){0};
    enum scheduler scheduler = scheduler_find(NULL);
    const char *value = getenv(MASK_VARIABLE);
    if (!value && scheduler)
        return read_unmasked_job(grant, machine, scheduler, err);
    grant->everything = !value;
    if (!value)
        return 0;
    struct device_list order;
    struct mask mask;
    gpus_in_pci_order(machine, &order);
    mask_parse(machine, &order, value, &mask);
    explain_mask(grant, value, &mask, scheduler);
    if (scheduler == SCHEDULER_SLURM && strays_from_job(machine, &order, &mask)) {
        snprintf(grant->reason, sizeof grant->reason,
                 MASK_VARIABLE "=%.120s names a GPU that Slurm did not give this job; leave the "
                               "value that Slurm set",
                 value);
        return 0;
    }
    if (!scheduler && only_cuda_knows(machine, &order, &mask))
        ask_cuda(grant, machine, &mask.named);
    return keep(grant, machine, &mask.named, err);
}

void grant_devices(const struct grant *grant, const struct machine *machine,
                   struct device_list *devices)
{
    devices->count = 0;
    for (int i = 0; i < machine->device_count; i++) {
        const struct device *device = &machine->devices[i];
        bool granted = grant->everything;
        for (size_t k = 0; k < grant->count && !granted && device->uuid[0]; k++)
            granted = same_string(grant->uuids[k], device->uuid) ||
                      same_string(grant->uuids[k], machine->devices[device->gpu].uuid);
        if (granted)
            list_add(devices, i);
    }
}

void grant_free(struct grant *grant)
{
    free(grant->uuids);
    *grant = (struct grant){0};
}
