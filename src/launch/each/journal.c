#include "launch/each/journal.h"

#include "base/array.h"
#include "base/child.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/lines.h"
#include "base/memory.h"
#include "base/quote.h"
#include "base/scope.h"

#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define FIRST_KEY "{\"schema\":"

enum { JOURNAL_SCHEMA = 1, LONGEST_ENTRY = 16 << 20 };

struct success {
    struct fingerprint command;
    uint32_t times;
};

static const char *const verdict_names[] = {"succeeded", "failed", "timeout", "interrupted",
                                            "lost"};

static int by_fingerprint(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct fingerprint));
}

static void sort_successes(struct journal *journal)
{
    struct success *all = journal->successes;
    if (!all)
        return;
    qsort(all, journal->success_count, sizeof *all, by_fingerprint);
    size_t kept = 1;
    for (size_t i = 1; i < journal->success_count; i++) {
        if (by_fingerprint(&all[i], &all[kept - 1]) == 0)
            all[kept - 1].times++;
        else
            all[kept++] = all[i];
    }
    journal->success_count = kept;
}

/* What a write that was cut short leaves: the start of an entry, or after a crash zeroes. */
static bool is_torn_entry(const struct line *line)
{
    size_t length = strnlen(line->data, line->length);
    return strncmp(line->data, FIRST_KEY, (size_t)earlier((int64_t)length, strlen(FIRST_KEY))) == 0;
}

/* 1 for an entry, 0 for a line to pass over, or -1. */
static int read_entry(struct journal *journal, const struct line *line, size_t number,
                      struct error *err)
{
    json_error_t fault;
    __attribute__((cleanup(json_decrefp))) json_t *entry =
        json_loadb(line->data, line->length, 0, &fault);
    if (!entry && json_error_code(&fault) == json_error_out_of_memory)
        return FAIL_NO_MEMORY(err);
    json_int_t schema = json_integer_value(json_object_get(entry, "schema"));
    const char *command = json_string_value(json_object_get(entry, "command"));
    const char *state = json_string_value(json_object_get(entry, "state"));
    bool blank = strspn(line->data, " \t") >= line->length;
    if (!entry && (blank || is_torn_entry(line)))
        return 0;
    if (schema > JOURNAL_SCHEMA)
        return FAIL(err, EINVAL,
                    "line %zu of %s is from a newer gpuset; use that, or another --log", number,
                    journal->path);
    if (schema < 1 || !command || !state)
        return FAIL(err, EINVAL,
                    "line %zu of %s is no entry of a gpuset journal; mend it, or give --log "
                    "another file",
                    number, journal->path);
    if (!same_string(state, verdict_names[TASK_SUCCEEDED]))
        return 1;
    struct success *added = ARRAY_PUSH(journal->successes, journal->success_count);
    if (!added)
        return FAIL_NO_MEMORY(err);
    *added = (struct success){fingerprint_of(command), 1};
    journal->unclaimed++;
    return 1;
}

/* Unless we resume, the first entry is enough to know the file by. */
static int read_entries(struct journal *journal, int uses, struct error *err)
{
    __attribute__((cleanup(lines_free))) struct lines lines =
        lines_from(journal->fd, LONGEST_ENTRY);
    struct line line;
    int more, found = 0;
    while ((more = lines_next(&lines, &line)) > 0 && (!found || (uses & JOURNAL_RESUME)))
        if ((found = read_entry(journal, &line, lines.number, err)) < 0)
            return -1;
    if (more < 0)
        return FAIL(err, errno, "cannot read %s: %s", journal->path, strerror(errno));
    if (lines.encoding == LINES_UTF16LE || lines.encoding == LINES_UTF16BE)
        return FAIL(err, EINVAL, "the journal %s was saved as UTF-16; save it as UTF-8",
                    journal->path);
    if (!(uses & JOURNAL_RESUME))
        journal->success_count = 0, journal->unclaimed = 0;
    else
        sort_successes(journal);
    return 0;
}

int journal_open(struct journal *journal, const char *path, int uses, struct error *err)
{
    *journal = (struct journal){.path = path, .fd = -1};
    if (!path)
        return 0;
    int access = uses & JOURNAL_WRITE ? O_RDWR | O_APPEND | O_CREAT : O_RDONLY;
    journal->fd = open(path, access | O_CLOEXEC | O_NOCTTY, 0666);
    if (journal->fd < 0 && errno == ENOENT && !(uses & JOURNAL_WRITE))
        return 0;
    struct stat file;
    if (journal->fd < 0 || fstat(journal->fd, &file) < 0)
        return FAIL(err, errno, "cannot open the journal %s: %s", path, strerror(errno));
    if (!S_ISREG(file.st_mode) || file.st_size == 0)
        return 0;
    char last;
    journal->torn = pread(journal->fd, &last, 1, file.st_size - 1) == 1 && last != '\n';
    return read_entries(journal, uses, err);
}

bool journal_claim_success(struct journal *journal, const char *command)
{
    if (!journal->unclaimed)
        return false;
    struct fingerprint key = fingerprint_of(command);
    struct success *found =
        bsearch(&key, journal->successes, journal->success_count, sizeof *found, by_fingerprint);
    if (!found || !found->times)
        return false;
    found->times--;
    journal->unclaimed--;
    return true;
}

static json_t *printable_or_null(const char *string)
{
    AUTO_TEXT struct text shown = {0};
    text_add_printable(&shown, string);
    return shown.failed ? NULL : shown.length ? json_string(shown.data) : json_null();
}

static double to_seconds(int64_t moment)
{
    int64_t milliseconds = moment / MILLISECOND;
    return (double)milliseconds / 1000;
}

static json_t *entry_for(const struct post *post, const struct ending *ending, const char *output)
{
    int status = ending->wait_status;
    bool known = ending->verdict != TASK_LOST;
    return json_pack("{si sI ss ss so so si so so so sf sf so}", "schema", JOURNAL_SCHEMA, "task",
                     (json_int_t)post->task->number, "command", post->task->command, "state",
                     verdict_names[ending->verdict], "exit",
                     known ? json_integer(shell_status(status)) : json_null(), "signal",
                     known && WIFSIGNALED(status) ? json_integer(WTERMSIG(status)) : json_null(),
                     "try", post->task->tries, "host", printable_or_null(post->host), "device",
                     printable_or_null(post->ids), "uuid", printable_or_null(post->uuids), "start",
                     to_seconds(ending->started), "end", to_seconds(ending->ended), "output",
                     printable_or_null(output));
}

int journal_append(struct journal *journal, const struct post *post, const struct ending *ending,
                   const char *output_folder, struct error *err)
{
    if (!journal->path)
        return 0;
    AUTO_TEXT struct text output = {0};
    if (output_folder)
        text_add_output_stem(&output, output_folder, post->task);
    __attribute__((cleanup(json_decrefp))) json_t *entry =
        entry_for(post, ending, text_string(&output));
    unsigned shortages = memory_shortages();
    AUTO_FREE char *json = json_dumps(entry, JSON_COMPACT | JSON_REAL_PRECISION(13));
    AUTO_TEXT struct text line = {.failed =
                                      !json || output.failed || memory_shortages() != shortages};
    text_printf(&line, "%s%s\n", journal->torn ? "\n" : "", json ? json : "");
    if (line.failed)
        return FAIL_NO_MEMORY(err);
    /* In one write, so that kill -9 leaves a whole line or none. */
    journal->torn = write_all(journal->fd, line.data, line.length) < 0;
    return journal->torn
               ? FAIL(err, errno, "cannot write to the journal %s: %s; make room, then --resume",
                      journal->path, strerror(errno))
               : 0;
}

void journal_close(struct journal *journal)
{
    drop_fd(&journal->fd);
    free(journal->successes);
    journal->successes = NULL;
}
