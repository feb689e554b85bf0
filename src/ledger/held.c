#include "ledger/held.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/scope.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

/* Only the owner can open a record for writing, so only the owner can take these locks. */
enum { OWNER_BYTE, LENT_BYTE, WATCHER_BYTES, LOCK_BYTES = WATCHER_BYTES + WATCHER_KINDS };
enum { MOST_NAMES_TRIED = 16 };

static int lock_byte(int fd, off_t byte)
{
    return fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = byte, .l_len = 1});
}

/* A descriptor's own lock is no conflict to it. */
static bool is_locked_before(int fd, off_t end)
{
    struct flock lock = {.l_type = F_RDLCK, .l_len = end};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static void wait_unlocked_before(int fd, off_t end)
{
    struct flock lock = {.l_type = F_RDLCK, .l_len = end};
    TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &lock));
    lock.l_type = F_UNLCK; /* or it would keep a later watcher from locking */
    fcntl(fd, F_OFD_SETLK, &lock);
}

bool record_is_locked(int fd)
{
    return is_locked_before(fd, LOCK_BYTES);
}

void record_wait_unlocked(int fd)
{
    wait_unlocked_before(fd, LOCK_BYTES);
}

static int create(struct held *held, const struct ledger *ledger, const struct lease *lease)
{
    copy_string(held->id, sizeof held->id, lease->id);
    for (int tries = 0; tries < MOST_NAMES_TRIED; tries++) {
        if (tries || !held->id[0])
            new_lease_id(held->id);
        struct queue_entry entry = {.ticket = lease->ticket};
        copy_string(entry.id, sizeof entry.id, held->id);
        copy_string(entry.parent, sizeof entry.parent, lease->parent);
        if (lease->ticket)
            waiter_file_name(held->name, &entry);
        else
            lease_file_name(held->name, held->id);
        /* Private until it is locked, so that nobody else's lock gets there first. */
        held->fd = openat(ledger->fd, held->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (held->fd >= 0 || errno != EEXIST)
            break;
    }
    return held->fd;
}

int held_publish(struct held *held, const struct ledger *ledger, const struct lease *lease,
                 struct error *err)
{
    *held = NOT_HELD;
    AUTO_TEXT struct text text = {0};
    struct lease stamped = *lease;
    stamped.since = lease->ticket ? lease->ticket : clock_now();
    text_add_record_head(&text, &stamped);
    held->head_length = (off_t)text.length;
    text_add_record_tail(&text, lease->pid, 0, lease->command);
    if (text.failed)
        return FAIL_NO_MEMORY(err);
    if (create(held, ledger, lease) >= 0 && lock_byte(held->fd, OWNER_BYTE) == 0) {
        flock(held->fd, LOCK_SH | LOCK_NB); /* systemd-tmpfiles spares a file with this lock */
        if (fchmod(held->fd, 0644) == 0 && write_all(held->fd, text.data, text.length) == 0)
            return 0;
    }
    int code = errno;
    held_withdraw(held, ledger);
    return FAIL(err, code, "cannot write to the ledger %s: %s; %s", ledger->path, strerror(code),
                code == EACCES   ? "its owner must give it mode 1777"
                : code == EMFILE ? "raise ulimit -n"
                                 : "make room there, or set GPUSET_DIR for every user");
}

static int write_tail(const struct held *held, pid_t pid, int64_t until, const char *command)
{
    AUTO_TEXT struct text tail = {0};
    text_add_record_tail(&tail, pid, until, command);
    if (tail.failed)
        return -1;
    return pwrite(held->fd, tail.data, tail.length, held->head_length) < 0 ? -1 : 0;
}

int held_name_process(const struct held *held, pid_t pid, const char *command)
{
    return write_tail(held, pid, 0, command);
}

int held_keep_until(const struct held *held, int64_t until)
{
    return write_tail(held, 0, until, "gpuset hold");
}

void held_withdraw(struct held *held, const struct ledger *ledger)
{
    /* In this order, whoever the lock wakes finds the name gone. */
    if (held->fd >= 0)
        unlinkat(ledger->fd, held->name, 0);
    held_leave(held);
}

void held_leave(struct held *held)
{
    drop_fd(&held->fd);
}

enum held_fate held_fate(const struct held *held)
{
    struct stat file;
    if (fstat(held->fd, &file) < 0)
        return HELD_DELETED;
    return file.st_size == 0 ? HELD_RELEASED : file.st_nlink == 0 ? HELD_DELETED : HELD_THERE;
}

int held_lend(const struct held *held, const struct ledger *ledger)
{
    struct stat file;
    AUTO_CLOSE int fd = ledger_open_entry(ledger, held->name, O_RDWR, S_IFREG, &file);
    return fd >= 0 && lock_byte(fd, LENT_BYTE) == 0 ? take_fd(&fd) : -1;
}

bool held_is_lent(const struct held *held)
{
    return is_locked_before(held->fd, WATCHER_BYTES);
}

bool held_is_watched(const struct held *held)
{
    return record_is_locked(held->fd) && !held_is_lent(held);
}

int watcher_lock(const struct ledger *ledger, const char *id, enum watcher_kind kind)
{
    char name[RECORD_NAME_SIZE];
    struct stat file;
    lease_file_name(name, id);
    AUTO_CLOSE int fd = ledger_open_entry(ledger, name, O_RDWR, S_IFREG, &file);
    return fd >= 0 && lock_byte(fd, WATCHER_BYTES + (off_t)kind) == 0 ? take_fd(&fd) : -1;
}

bool watcher_is_preceded(int fd, enum watcher_kind kind)
{
    return is_locked_before(fd, WATCHER_BYTES + (off_t)kind);
}

void watcher_await_turn(int fd, enum watcher_kind kind)
{
    wait_unlocked_before(fd, WATCHER_BYTES + (off_t)kind);
}
