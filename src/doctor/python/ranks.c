/* Where a distributed program gets its rank, and where a program gets nvidia-smi's numbers. */
#include "doctor/python/walk.h"

#include <string.h>

struct value local_rank(struct walker *w, unsigned marks)
{
    struct value rank = value_unknown(w->heap, marks);
    rank.marks |= w->facts->hints.deaf_to ? FROM_STUCK_RANK : FROM_RANK | IS_RANK;
    rank.number = w->facts->hints.ranks;
    return rank;
}

struct value launcher_variable(struct walker *w, const char *name)
{
    struct value value = {0};
    if (word_in(name, "LOCAL_RANK SLURM_LOCALID OMPI_COMM_WORLD_LOCAL_RANK MPI_LOCALRANKID "
                      "MV2_COMM_WORLD_LOCAL_RANK PALS_LOCAL_RANKID PMI_LOCAL_RANK") ||
        (w->facts->hints.deaf_to && strcasestr(name, "local") && strcasestr(name, "rank")))
        value = local_rank(w, 0);
    else if (word_in(name, "RANK SLURM_PROCID OMPI_COMM_WORLD_RANK PMI_RANK PMIX_RANK"))
        value.marks = FROM_RANK | IS_RANK | IS_GLOBAL_RANK;
    else if (word_in(name, "NODE_RANK GROUP_RANK SLURM_NODEID"))
        value.marks = FROM_STUCK_RANK;
    else if (word_in(name, "SLURM_JOB_GPUS SLURM_STEP_GPUS"))
        value.marks = FROM_SLURM_IDS;
    else if (word_in(name, "SLURM_ARRAY_TASK_ID SLURM_JOB_ID"))
        value.marks = FROM_JOB_NUMBER;
    value.symbol = symbol_of_part(1, name);
    return value;
}

static struct value call_local_rank(struct walker *w, struct call *call)
{
    (void)call;
    return value_unknown(w->heap, IS_INTEGER | FROM_RANK | IS_RANK);
}

static struct value call_global_rank(struct walker *w, struct call *call)
{
    /* A communicator that was split by node gives a local rank. */
    bool world = !same_string(call->name, "Get_rank") || ends_with(call->owner, "COMM_WORLD");
    if (same_string(call->name, "Get_rank"))
        add_fact(w, FACT_RANKS, call->at)->likely = true;
    return value_unknown(w->heap, IS_INTEGER | FROM_RANK | IS_RANK | (world ? IS_GLOBAL_RANK : 0));
}

static struct value join_ranks(struct walker *w, struct call *call)
{
    const struct value *backend = argument(call, 0, "backend");
    const struct value *size = argument(call, -1, "world_size");
    const struct value *device = argument(call, -1, "device_id");
    bool alone = size && size->kind == VALUE_NUMBER && size->number == 1;
    /* Gloo lets ranks share a GPU, and people choose it for that. */
    if (!alone && !(backend && same_string(known_text(backend), "gloo")))
        add_fact(w, FACT_RANKS, call->at);
    if (device)
        add_ordinal(w, ordinal_in(*device), ROLE_SELECTED, call->at);
    return result_of(w, call);
}

static struct value call_smi(struct walker *w, struct call *call)
{
    const struct value *index = argument(call, 0, "index");
    if (index && same_string(call->name, "nvmlDeviceGetHandleByIndex"))
        add_ordinal(w, *index, ROLE_NVML_INDEX, call->at);
    return value_unknown(w->heap, strstr(call->name, "UUID") ? 0 : FROM_SMI);
}

static struct value call_granted_ids(struct walker *w, struct call *call)
{
    (void)call;
    return value_unknown(w->heap, FROM_SLURM_IDS | FROM_MASK);
}

/* A command may have left nvidia-smi's output in a file. */
static struct value call_open(struct walker *w, struct call *call)
{
    struct value file = result_of(w, call);
    const char *name = call->count ? known_text(&call->arguments[0].value) : NULL;
    const char *target = w->smi_command ? strrchr(w->smi_command, '>') : NULL;
    file.marks |= name && *name && target && strstr(target, name) ? FROM_SMI : 0;
    return file;
}

static struct value call_findall(struct walker *w, struct call *call)
{
    const char *pattern = call->count ? known_text(&call->arguments[0].value) : NULL;
    if (!pattern || !strstr(pattern, "MIG-"))
        return result_of(w, call);
    struct value slices = value_with_table(w->heap, VALUE_LIST);
    slices.table->open = true;
    list_append(w->heap, slices.table, value_text("MIG-" HOLE));
    return slices;
}

const struct api rank_api[] = {
    {"ray", "get_gpu_ids", call_granted_ids},
    {"", "open", call_open},
    {"re", "findall", call_findall},
    {"torch.distributed", "init_process_group", join_ranks},
    {"horovod*", "init", join_ranks},
    {"horovod*", "local_rank", call_local_rank},
    {"torch.distributed", "get_node_local_rank", call_local_rank},
    {"horovod*", "rank", call_global_rank},
    {"*", "get_rank Get_rank", call_global_rank},
    {"*", "nvmlDeviceGetCount nvmlDeviceGetHandleByIndex nvmlDeviceGetUUID nvmlDeviceGetIndex",
     call_smi},
    {"pynvml*", "*", call_smi},
    {"GPUtil*", "*", call_smi},
    {"gpustat*", "*", call_smi},
    {"nvgpu*", "*", call_smi},
    {"nvsmi*", "*", call_smi},
    {0},
};
