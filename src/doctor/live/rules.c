#include "doctor/live/rules.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct machine *machine_of(const struct live_facts *live)
{
    return &live->nvml.machine;
}

bool is_about_shell(const struct live_facts *live)
{
    return live->subjects == &live->shell;
}

bool nvml_works(const struct live_facts *live)
{
    return live->nvml.call.outcome == CALL_RETURNED && live->nvml.code == NV_SUCCESS;
}

int cuda_code(const struct live_facts *live)
{
    return live->cuda.probe.code;
}

bool resolve_mask(const struct live_facts *live, const struct subject *subject, const char *value,
                  struct mask *mask)
{
    struct device_list order;
    gpus_in_pci_order(machine_of(live), &order);
    bool by_bus = same_string(variable(subject, ORDER_VARIABLE), PCI_ORDER);
    if (!by_bus && live->fastest_first.count)
        order = live->fastest_first;
    mask_parse(machine_of(live), &order, value, mask);
    if (!nvml_works(live) || !subject->readable)
        return false;
    if (value && !mask->by_index)
        return !subject->renumbered || mask->fault == MASK_FINE;
    return !subject->renumbered && !*subject->mps.mask &&
           (!value || by_bus || live->fastest_first.count);
}

bool list_covers(const struct machine *machine, const struct device_list *list, int device)
{
    return list_has(list, device) || list_has(list, machine->devices[device].gpu);
}

void visible_to(const struct live_facts *live, const struct subject *subject,
                struct device_list *visible)
{
    struct mask mask;
    visible->count = 0;
    if (resolve_mask(live, subject, variable(subject, MASK_VARIABLE), &mask))
        mask_visible(machine_of(live), &mask, visible);
}

bool introduces(const struct subject *subject, const char *name)
{
    const char *value = variable(subject, name);
    return value && !(subject->parent && same_string(value, variable(subject->parent, name)));
}

bool lists_number(const char *list, int number)
{
    for (char *end; list; list = *end == ',' ? end + 1 : NULL)
        if (strtol(list, &end, 10) == number && end != list)
            return true;
    return false;
}

/* On other nodes the variable still describes the first. */
const char *job_gpus(const struct subject *subject)
{
    const char *node = variable(subject, "SLURM_NODEID");
    return !node || same_string(node, "0") ? variable(subject, "SLURM_JOB_GPUS") : NULL;
}

/* An idle server is replaced at once. */
bool waits_for_other_user(const struct live_facts *live, const struct subject *client)
{
    const struct machine *machine = machine_of(live);
    const struct mps *mps = &client->mps;
    if (!mps->server || mps->serves_all_users || mps->server_user == client->process.uid)
        return false;
    for (int i = 0; i < machine->process_count; i++) {
        const struct gpu_process *other = &machine->processes[i];
        if (other->local && other->uid == mps->server_user && !is_mps_server(other) &&
            other->type != PROCESS_GRAPHICS)
            return true;
    }
    return false;
}

struct name name_of(const struct live_facts *live, const struct subject *subject)
{
    struct name name = {"this shell"};
    if (subject != &live->shell)
        snprintf(name.text, sizeof name.text, "process %d (%s)", subject->process.pid,
                 subject->process.name);
    return name;
}

struct name device_name(const struct device *device)
{
    struct name name;
    const char *model = short_name(device);
    snprintf(name.text, sizeof name.text, "%s %s%s%.96s%s", device->is_slice ? "slice" : "GPU",
             device->id, *model ? " (" : "", model, *model ? ")" : "");
    return name;
}

struct finding *diagnose(struct findings *findings, const char *fix, const char *format, ...)
{
    struct finding *finding = finding_add(findings, "%s", "");
    va_list args;
    va_start(args, format);
    text_vprintf(&finding->message, format, args);
    va_end(args);
    text_add(&finding->fix, fix);
    return finding;
}

void testify(struct finding *finding, const char *format, ...)
{
    text_separate(&finding->evidence, "\n");
    va_list args;
    va_start(args, format);
    text_vprintf(&finding->evidence, format, args);
    va_end(args);
}

void testify_variable(struct finding *finding, const struct subject *subject, const char *name)
{
    const char *value = variable(subject, name);
    if (value)
        testify(finding, "%s=%.400s", name, value);
    else
        testify(finding, "%s is unset", name);
}

void testify_holder(struct finding *finding, const struct live_facts *live,
                    const struct gpu_process *holder)
{
    const struct machine *machine = machine_of(live);
    struct text *evidence = &finding->evidence;
    testify(finding, "pid %d", holder->pid);
    if (*holder->name)
        text_printf(evidence, " (%s)", program_name(holder).text);
    if (holder->local)
        text_printf(evidence, " of user %s", live->users[holder - machine->processes].text);
    text_printf(evidence, " is on %s", device_name(&machine->devices[holder->device]).text);
    if (holder->memory != UNKNOWN)
        text_printf(evidence, " with %s", format_size(holder->memory).text);
}

void testify_subject(struct finding *finding, const struct live_facts *live,
                     const struct subject *subject)
{
    struct text *evidence = &finding->evidence;
    const char *mask = variable(subject, MASK_VARIABLE);
    testify(finding, "pid %d (%s)", subject->process.pid, subject->process.name);
    if (subject->local_rank != UNKNOWN)
        text_printf(evidence, ", local rank %d,", subject->local_rank);
    if (!subject->readable)
        text_add(evidence, " keeps its environment from this user");
    else if (mask)
        text_printf(evidence, " started with " MASK_VARIABLE "=%.200s", mask);
    else
        text_add(evidence, " started with no mask");
    if (!subject->on.count)
        text_add(evidence, ", and shows on no GPU");
    for (int i = 0; i < subject->on.count; i++)
        text_printf(evidence, "%s%s", i ? ", " : ", and is on ",
                    device_name(&machine_of(live)->devices[subject->on.at[i]]).text);
}

void text_add_probed(struct text *text, const struct live_facts *live)
{
    const struct probe *probe = &live->cuda.probe;
    for (int i = 0; i < probe->count; i++) {
        int device = machine_find(machine_of(live), probe->devices[i].uuid);
        text_printf(text, "%s%s", i ? "," : "",
                    device < 0 ? probe->devices[i].uuid : machine_of(live)->devices[device].id);
    }
}
