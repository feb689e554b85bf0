/* Is this process one rank of a launch, and of which? */
#pragma once

#include "ledger/view.h"
#include "place/rank_map.h"

struct rank {
    const char *launcher; /* NULL if we are no rank; the rest is then 0 of 1 */
    int local, size;      /* on this node */
    int global;           /* or UNKNOWN */
    bool multi_node;
    pid_t launcher_pid; /* 0 if it cannot be seen from here */
    char key[LEASE_KEY_SIZE];
    bool indexes_by_rank; /* its programs call set_device(LOCAL_RANK) */
    enum {
        UNBOUND,
        BOUND_IF_SHORT, /* it may have given each rank its own mask, and does not say */
        BOUND_IF_NARROWED,
        BOUND,
    } binding;
};

/* What the environment and the process tree say, which a rank's children inherit. */
void rank_detect(struct rank *rank);
/* The local rank that another process's environment gives it, or UNKNOWN. */
int rank_in_environment(const struct text *environment);
/* Hydra copies the first node's mask to the ranks on every node, where it may name another job's
 * GPUs. This takes back the one that Slurm gave the launcher's daemon on this node. */
int rank_restore_allocation(const struct rank *rank, struct error *err);
/* Makes it no rank if `inherited` shows that a rank of this launch started us. */
void rank_forget_if_child(struct rank *rank, const struct lease *inherited);
