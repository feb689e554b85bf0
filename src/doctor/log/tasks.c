/* Which device each task of a launch says it has. Only a UUID, or a host with a bus address,
 * tells devices apart: under Slurm every task may call its own GPU 0. */
#include "base/scope.h"
#include "base/text.h"
#include "doctor/log/line.h"

#include <stdio.h>
#include <string.h>

#define HEX "0123456789abcdefABCDEF"

static long rank_of(struct log_line *line)
{
    static const char *const labels[] = {"procid", "rank", "task", "localid", "mpi "};
    const char *text = line->text + strspn(line->text, " ");
    size_t digits = strspn(text, "0123456789");
    if (digits && starts_with(text + digits, ": "))
        return number_at(text, "");
    if (*text == '[' && strstr(text, "]<std"))
        return number_at(strchr(text, ','), ",");
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        long rank = number_at(line_after(line, labels[i]), "=:#");
        if (rank >= 0)
            return rank;
    }
    return -1;
}

static const char *find_uuid(const char *text)
{
    for (const char *dash = text; (dash = strchr(dash, '-')); dash++) {
        bool named =
            dash - text >= 3 && (starts_with(dash - 3, "GPU") || starts_with(dash - 3, "MIG"));
        if (named && strspn(dash + 1, HEX) >= 4)
            return dash + 1;
    }
    return NULL;
}

static const char *find_device(struct log_line *line, char *device, size_t size, size_t *length)
{
    const char *at = find_uuid(line->text);
    if (!at && line_after(line, "gpu|cuda|device") && (at = line_after(line, "uuid"))) {
        at += strspn(at, " =:'\"");
        at = strspn(at, HEX) == 8 ? at : NULL;
    }
    if (at) {
        *length = strspn(at, HEX "-/");
        snprintf(device, size, "%.*s", (int)*length, at);
        return at;
    }
    /* NCCL's ranks are those of each communicator, and it reports a real duplicate itself. */
    const char *host = line_after(line, "hostname|host|node| on ");
    at = line_after(line, "bus_id|bus id|busid");
    if (!at || !host || line_after(line, "nccl"))
        return NULL;
    at += strspn(at, " =:");
    host += strspn(host, " =:");
    *length = strspn(at, HEX ":.,");
    snprintf(device, size, "%.*s %.*s", (int)strcspn(host, " ,"), host, (int)*length, at);
    return *length >= 2 ? at : NULL;
}

void read_task(struct log_facts *facts, struct log_line *line)
{
    struct log_task task;
    size_t length;
    if (facts->shared.line || line->is_code)
        return;
    const char *at = find_device(line, task.device, sizeof task.device, &length);
    if (!at)
        return;
    task.rank = rank_of(line);
    bool listed = strstr(line->text, "(UUID: ");
    if (task.rank < 0 && !listed)
        return;
    task.has_several =
        find_uuid(at) || strchr(task.device, ',') || (listed && !strstr(line->text, "GPU 0: "));
    for (int i = 0; task.rank >= 0 && i < facts->task_count; i++) {
        if (facts->tasks[i].rank == task.rank) {
            facts->tasks[i].has_several |= !same_string(facts->tasks[i].device, task.device);
            return;
        }
    }
    if (facts->task_count == LOG_TASKS)
        return;
    task.at.line = 0;
    sight(&task.at, line, at, length);
    facts->tasks[facts->task_count++] = task;
}

/* Without labels, a list that is printed again later is the same task looking twice. */
static bool are_two_tasks(const struct log_task *first, const struct log_task *second,
                          size_t tasks_between)
{
    if (first->rank >= 0 && second->rank >= 0)
        return true;
    return second->at.line - first->at.line == tasks_between + 1 &&
           same_string(first->at.text, second->at.text);
}

void finish_launch(struct log_facts *facts)
{
    int count = facts->task_count;
    facts->task_count = 0;
    for (int i = 0; i < count; i++)
        if (facts->tasks[i].has_several)
            return;
    for (int later = 1; later < count && !facts->shared.line; later++) {
        for (int i = 0; i < later; i++) {
            const struct log_task *first = &facts->tasks[i], *second = &facts->tasks[later];
            if (same_string(first->device, second->device) &&
                are_two_tasks(first, second, (size_t)(later - i - 1))) {
                facts->shared_with = first->at;
                facts->shared = second->at;
            }
        }
    }
}
