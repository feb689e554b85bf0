/* What the ledger holds at one moment. Reading it also clears away our own dead records. */
#pragma once

#include "ledger/folder.h"
#include "ledger/record.h"

#define LEASE_VARIABLE "GPUSET_LEASE"

struct view {
    struct lease *leases; /* oldest first; dead ones of other users among them */
    size_t lease_count;
    struct queue_entry *queue; /* by ticket; names only, since a hand-over reads few of them */
    size_t queue_count;
    bool has_side_records; /* of an MPS daemon or a cut slice */
};

/* Replaces what `view` had. The lease `skipped`, if given, is left out. */
int view_read(struct view *view, const struct ledger *ledger, const char *skipped,
              struct error *err);
/* The same without the leases. */
int view_read_queue(struct view *view, const struct ledger *ledger, struct error *err);
void view_free(struct view *view);

/* A living lease, or NULL. */
const struct lease *view_find(const struct view *view, const char *id);
/* The living lease that this process inherited in GPUSET_LEASE, or NULL. */
const struct lease *view_inherited(const struct view *view);

/* 1 with a living waiter, which the caller frees; 0 if it has gone; -1. */
int waiter_read(const struct ledger *ledger, const struct queue_entry *entry, struct lease *waiter,
                struct error *err);
bool waiter_is_stopped(const struct lease *waiter);
bool comes_before(const struct queue_entry *a, const struct queue_entry *b);
