#include "launch/each/backlog.h"

#include "base/clock.h"

int task_name(struct task *task, const struct template *template, struct error *err)
{
    task->command =
        template_line(template, &(struct filling){task->arguments, .number = task->number});
    if (task->command)
        return 0;
    task_free(task);
    return FAIL_NO_MEMORY(err);
}

int backlog_advance(struct backlog *backlog, struct error *err)
{
    while (!backlog->next) {
        struct task *task;
        int found = task_list_next(&backlog->list, &task, err);
        if (found <= 0)
            return found;
        if (task_name(task, backlog->template, err) < 0)
            return -1;
        if (journal_claim_success(&backlog->journal, task->command)) {
            backlog->skipped++;
            task_free(task);
        } else {
            backlog->next = task;
        }
    }
    return 0;
}

bool backlog_ended(const struct backlog *backlog)
{
    return !backlog->next && task_list_ended(&backlog->list);
}

int64_t backlog_total(const struct backlog *backlog)
{
    const struct task_list *list = &backlog->list;
    int64_t total = task_list_total(list);
    if (total < 0)
        return -1;
    /* The journal's other successes are most likely in the part of the list that is to come. */
    int64_t unseen = total - (list->passed + list->parts - list->part) / list->parts;
    return total - backlog->skipped - earlier(backlog->journal.unclaimed, unseen > 0 ? unseen : 0);
}

void backlog_free(struct backlog *backlog)
{
    task_free(backlog->next);
    task_list_free(&backlog->list);
    journal_close(&backlog->journal);
}
