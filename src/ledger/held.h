/* A record of our own: a file that is alive while somebody holds a write lock on it. */
#pragma once

#include "ledger/folder.h"
#include "ledger/record.h"

struct held {
    int fd; /* holds the lock; -1 when there is no record */
    char id[LEASE_ID_SIZE];
    char name[RECORD_NAME_SIZE];
    off_t head_length;
};

#define NOT_HELD ((struct held){.fd = -1})

/* Writes `lease` under its id, or under a new one if that is taken. With a ticket it is a waiter.
 */
int held_publish(struct held *held, const struct ledger *ledger, const struct lease *lease,
                 struct error *err);
/* From now on that process keeps the lease alive, with or without the lock. */
int held_name_process(const struct held *held, pid_t pid, const char *command);
/* From now on the lease lasts until that moment, with no process. */
int held_keep_until(const struct held *held, int64_t until);
/* Ends the lease now. */
void held_withdraw(struct held *held, const struct ledger *ledger);
/* Lets go of it: the lease lasts for as long as its process or a lent lock does. */
void held_leave(struct held *held);

enum held_fate { HELD_THERE, HELD_RELEASED, HELD_DELETED };
enum held_fate held_fate(const struct held *held);

/* A second lock, for a task to inherit while we keep the first. Returns its descriptor. */
int held_lend(const struct held *held, const struct ledger *ledger);
bool held_is_lent(const struct held *held);
bool held_is_watched(const struct held *held);

/* A watcher has a lock of its own on the lease. They clean up in this order. */
enum watcher_kind { WATCHER_MPS, WATCHER_SLICE, WATCHER_KINDS };
/* Returns its descriptor, or -1 with EAGAIN if the lease has such a watcher. */
int watcher_lock(const struct ledger *ledger, const char *id, enum watcher_kind kind);
/* Is the lease locked by its owner, a task, or a watcher of an earlier kind? */
bool watcher_is_preceded(int fd, enum watcher_kind kind);
void watcher_await_turn(int fd, enum watcher_kind kind);

/* For any user's record, open for reading. */
bool record_is_locked(int fd);
void record_wait_unlocked(int fd);
