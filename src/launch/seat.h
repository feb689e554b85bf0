/* What one command gets: a lease, its devices, and the environment and CPUs that go with them. */
#pragma once

#include "control/mps/pipes.h"
#include "ledger/held.h"

enum id_form { IDS_AUTOMATIC, IDS_INDEX, IDS_UUID };

struct seat {
    struct held lease;
    struct device_list own;
    struct device_list visible; /* the mask: `own`, or for a rank perhaps more */
    bool tells_jax;             /* JAX would take its local rank for an ordinal */
    bool has_cpus;
    cpu_set_t cpus;
    struct {
        char folder[PIPES_SIZE];   /* empty without --mps */
        struct device_list served; /* which the daemon numbers from 0 */
        struct booking booking;
    } mps;
};

/* Ours with the seat's variables, in one block that the caller frees; NULL on failure. */
char **seat_environment(const struct seat *seat, const struct machine *machine, enum id_form form,
                        struct error *err);
/* The descriptor on which a command inherits its lock: above those that scripts use. Call it
 * before any thread starts, since growing a shared descriptor table takes milliseconds. */
int lock_descriptor(void);
