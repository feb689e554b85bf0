#include "launch/rank.h"

#include "base/process.h"
#include "base/scope.h"
#include "machine/mask.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { MOST_RANKS = 1 << 16, MOST_WRAPPERS = 32 };

struct launcher {
    const char *name;
    const char *local, *size, *global, *world;
    const char *identity; /* differs between launches, where the launcher has such a variable */
    const char *program;  /* a word of the launcher's command line */
    int (*count)(void);   /* where the size is more than a number in a variable */
    bool indexes_by_rank, runs_as_root;
    int binding;
};

static int variable_number(const char *name)
{
    int number = UNKNOWN;
    parse_int(name ? getenv(name) : NULL, 0, INT_MAX, &number);
    return number;
}

/* Item SLURM_NODEID of a list like 2(x3),1. Only a real step has it, and a number of its own. */
static int count_slurm_tasks(void)
{
    const char *list = getenv("SLURM_STEP_TASKS_PER_NODE");
    long node = variable_number("SLURM_NODEID");
    if (variable_number("SLURM_STEP_ID") == UNKNOWN)
        return UNKNOWN;
    while (list && node >= 0) {
        char *end;
        long tasks = strtol(list, &end, 10);
        long nodes = starts_with(end, "(x") ? strtol(end + 2, &end, 10) : 1;
        if (node < nodes)
            return tasks < MOST_RANKS ? (int)tasks : UNKNOWN;
        node -= nodes > 0 ? nodes : 1;
        list = strchr(end, ',');
        list += list != NULL;
    }
    return UNKNOWN;
}

static int count_flux_tasks(void)
{
    int tasks = variable_number("FLUX_JOB_SIZE"), nodes = variable_number("FLUX_JOB_NNODES");
    return tasks > 0 && nodes > 0 ? (tasks - 1) / nodes + 1 : UNKNOWN;
}

/* Slurm comes last: under mpirun in a job, its variables describe the daemons. */
static const struct launcher launchers[] = {
    {"torchrun", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "RANK", "WORLD_SIZE", "TORCHELASTIC_ERROR_FILE",
     "torch", .indexes_by_rank = true},
    {"deepspeed", "LOCAL_RANK", "LOCAL_SIZE", "RANK", "WORLD_SIZE", .program = "deepspeed",
     .indexes_by_rank = true},
    {"Open MPI", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE", .program = "mpi"},
    {"MVAPICH", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_RANK",
     "MV2_COMM_WORLD_SIZE", .program = "mpi"},
    {"MVAPICH", "MVP_COMM_WORLD_LOCAL_RANK", "MVP_COMM_WORLD_LOCAL_SIZE", "MVP_COMM_WORLD_RANK",
     "MVP_COMM_WORLD_SIZE", .program = "mpi"},
    {"Hydra", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE", .program = "hydra"},
    {"PALS", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE", "PALS_RANKID", "PMI_SIZE", "PALS_APID",
     .runs_as_root = true},
    {"jsrun", "JSM_NAMESPACE_LOCAL_RANK", "JSM_NAMESPACE_LOCAL_SIZE", "JSM_NAMESPACE_RANK",
     "JSM_NAMESPACE_SIZE", .binding = BOUND_IF_SHORT},
    {"Flux", "FLUX_TASK_LOCAL_ID", "FLUX_JOB_SIZE", "FLUX_TASK_RANK", "FLUX_JOB_SIZE",
     "FLUX_JOB_ID", .count = count_flux_tasks, .binding = BOUND_IF_SHORT},
    {"srun", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS",
     "SLURM_STEP_ID", .count = count_slurm_tasks, .runs_as_root = true,
     .binding = BOUND_IF_NARROWED},
    {"PMI", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE", "PMI_RANK", "PMI_SIZE", .program = "mpi"},
};

static bool is_same_rank(const struct launcher *launcher, const struct text *environment)
{
    const char *names[] = {launcher->local, launcher->size, launcher->identity};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *ours = names[i] ? getenv(names[i]) : NULL;
        if (ours && !same_string(ours, environment_value(environment, names[i])))
            return false;
    }
    return true;
}

/* An ancestor whose environment we may not read can be sudo or the like. To pass over the launcher
 * instead, say as it dies, would tie the lease to something that outlives the launch. */
static bool is_closed_wrapper(const struct launcher *launcher, struct process *process)
{
    return !launcher->runs_as_root && process_read(process->pid, process) && !process->exiting &&
           process->parent > 1 && !(launcher->program && strstr(process->name, launcher->program));
}

/* The launcher is the nearest ancestor that was not itself started as this rank. Returns how many
 * wrappers lie between. Its pid is 0 if it is outside our PID namespace. */
static int find_launcher(const struct launcher *launcher, struct process *found)
{
    int wrappers = 0;
    for (pid_t pid = getppid();; pid = found->parent, wrappers++) {
        *found = (struct process){.pid = pid};
        if (pid < 1 || !process_read(pid, found) || wrappers == MOST_WRAPPERS)
            return wrappers;
        AUTO_TEXT struct text environment = {0};
        bool readable = process_environment(pid, &environment);
        if (readable ? !is_same_rank(launcher, &environment) : !is_closed_wrapper(launcher, found))
            return wrappers;
    }
}

/* An orphan's parent is init, and sbatch copies a rank's variables into a batch shell. */
static bool is_impostor(const struct launcher *launcher, const struct process *process,
                        const char *command)
{
    if (process->pid == 1 || same_string(process->name, "systemd"))
        return !launcher->program || !strstr(command, launcher->program);
    return same_string(process->name, "slurmstepd") &&
           (strstr(command, ".batch") || strstr(command, ".interactive"));
}

/* srun --pty gives task 0 a terminal. What its shell starts is in a process group of its own. */
static bool is_typed_command(const struct launcher *launcher, int wrappers)
{
    return launcher->count == count_slurm_tasks && wrappers > 0 && getenv("SLURM_PTY_PORT") &&
           variable_number("SLURM_PROCID") == 0 && getpgrp() != getsid(0);
}

/* Returns how near the launcher is, or -1. */
static int try_launcher(const struct launcher *launcher, struct rank *rank)
{
    *rank = (struct rank){.launcher = launcher->name,
                          .local = variable_number(launcher->local),
                          .global = variable_number(launcher->global),
                          .indexes_by_rank = launcher->indexes_by_rank,
                          .binding = launcher->binding};
    if (rank->local == UNKNOWN)
        return -1;
    rank->size = launcher->count ? launcher->count() : variable_number(launcher->size);
    if (rank->size < 1 || rank->size > MOST_RANKS)
        return -1;
    struct process process;
    int distance = find_launcher(launcher, &process);
    AUTO_TEXT struct text command = {0};
    process_command(process.pid, &command);
    if (is_impostor(launcher, &process, text_string(&command)) ||
        is_typed_command(launcher, distance))
        return -1;

    rank->multi_node = variable_number(launcher->world) > rank->size;
    rank->launcher_pid = process.pid;
    const char *identity = process.pid || !launcher->identity ? NULL : getenv(launcher->identity);
    snprintf(rank->key, sizeof rank->key, "%d.%lld.%lld.%.20s", process.pid,
             (long long)(process.started / 1000000), (long long)own_pid_namespace(),
             identity ? identity : "");
    /* torchrun's --virtual-local-rank masks each worker, and calls them all local rank 0. */
    bool virtual = strstr(text_string(&command), "--virtual-local-rank") ||
                   strstr(text_string(&command), "--virtual_local_rank");
    if (virtual || !process.pid || rank->local >= rank->size)
        rank->binding = BOUND;
    return distance;
}

void rank_detect(struct rank *rank)
{
    *rank = (struct rank){.size = 1};
    int nearest = INT_MAX;
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        struct rank candidate;
        int distance = try_launcher(&launchers[i], &candidate);
        if (distance >= 0 && distance < nearest) {
            nearest = distance;
            *rank = candidate;
        }
    }
}

int rank_in_environment(const struct text *environment)
{
    int rank;
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (environment_value(environment, launchers[i].size) &&
            parse_int(environment_value(environment, launchers[i].local), 0, INT_MAX, &rank))
            return rank;
    return UNKNOWN;
}

int rank_restore_allocation(const struct rank *rank, struct error *err)
{
    static const char *const names[] = {"SLURMD_NODENAME", MASK_VARIABLE, "SLURM_GPUS_ON_NODE",
                                        "SLURM_STEP_GPUS"};
    const char *ours = getenv(names[0]);
    AUTO_TEXT struct text environment = {0};
    if (!ours || !rank->launcher_pid || !process_environment(rank->launcher_pid, &environment))
        return 0;
    const char *node = environment_value(&environment, names[0]);
    if (!node || same_string(node, ours))
        return 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = environment_value(&environment, names[i]);
        if ((value ? setenv(names[i], value, 1) : unsetenv(names[i])) < 0)
            return FAIL_NO_MEMORY(err);
    }
    return 0;
}

void rank_forget_if_child(struct rank *rank, const struct lease *inherited)
{
    for (; inherited && rank->launcher; inherited = inherited->above)
        if (same_string(inherited->launch, rank->key))
            *rank = (struct rank){.size = 1};
}
