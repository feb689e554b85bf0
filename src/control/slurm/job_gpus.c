#include "control/slurm/job_gpus.h"

#include "base/child.h"
#include "base/clock.h"
#include "base/cpus.h"
#include "base/process.h"
#include "base/scope.h"
#include "control/compute_mode.h"
#include "control/mig/change.h"
#include "control/mig/delegate.h"
#include "machine/mask.h"
#include "machine/slurm_conf.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#define DYING_PATIENCE (20 * SECOND)
#define NOT_WHOLE "these options need whole GPUs of the job's own; ask for --gres=gpu:N"

/* Slurm gives the prolog of a job with gres/shard or gres/mps the same list as one with the GPU. */
static int check_unshared(unsigned job, struct error *err)
{
    char id[16];
    snprintf(id, sizeof id, "%u", job);
    const char *words[] = {
        "squeue",
        "--noheader",
        "--jobs",
        id,
        "--Format=tres-alloc:900,tres-per-node:900,tres-per-job:900,tres-per-task:900,tres-per-socket:900",
        NULL};
    AUTO_TEXT struct text answer = {0};
    if (child_output((char *const *)words, &answer, 60 * SECOND, NULL) != 0 || !answer.length)
        return FAIL(err, EIO,
                    "squeue did not say whether this job shares its GPU; submit it again");
    bool shares =
        strstr(answer.data, "shard") || strstr(answer.data, ":mps") || strstr(answer.data, "/mps");
    return shares ? FAIL(err, EINVAL, NOT_WHOLE) : 0;
}

static bool was_cut_for_job(const char *folder, const char *uuid)
{
    AUTO_DIR DIR *files = opendir(folder);
    AUTO_FREE struct job_state *other = malloc(sizeof *other);
    for (const struct dirent *entry; other && files && (entry = readdir(files));) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        if (!starts_with(entry->d_name, "job-") || job_state_read(other, path, NULL) < 0)
            continue;
        for (int i = 0; i < other->count; i++)
            if (same_string(other->gpus[i].uuid, uuid))
                return true;
    }
    return false;
}

/* AutoDetect numbers by bus, with lasting slices among the GPUs in an order that we do not know. */
static int check_detected(const struct machine *machine, const char *folder, struct error *err)
{
    for (int i = 0; i < machine->device_count; i++)
        if (is_partitioned(&machine->devices[i]) &&
            !was_cut_for_job(folder, machine->devices[i].uuid))
            return FAIL(err, ENOTSUP,
                        "on a node with lasting slices, an administrator must replace AutoDetect "
                        "with the lines of gpuset slurm gres");
    return 0;
}

/* A constrained job gets the GPU of the file, and any other the one that CUDA gives that number. */
static int find_gpu(const struct machine *machine, const struct gres_conf *conf, int index,
                    struct job_gpu *gpu, struct error *err)
{
    bool listed = conf->count && !conf->detects, by_file = listed && slurm_constrains_devices();
    if (listed && (index >= conf->count || conf->devices[index].capabilities[0]))
        return FAIL(err, EINVAL, NOT_WHOLE);
    for (int i = 0; i < machine->device_count; i++) {
        const struct device *device = &machine->devices[i];
        if (device->is_slice || !device->uuid[0] ||
            (by_file ? device->minor != conf->devices[index].minor : device->index != index))
            continue;
        *gpu = (struct job_gpu){.index = index, .was_mode = device->compute_mode};
        copy_string(gpu->uuid, sizeof gpu->uuid, device->uuid);
        snprintf(gpu->file, sizeof gpu->file, "/dev/nvidia%d", device->minor);
        if (listed)
            copy_string(gpu->file, sizeof gpu->file, conf->devices[index].file);
        /* Without constraints, a node's lasting slices make its numbers mean nothing. */
        for (int k = 0; listed && !by_file && k < conf->count; k++)
            if (conf->devices[k].capabilities[0])
                return FAIL(err, ENOTSUP, "a node with lasting slices needs ConstrainDevices=yes");
        return i;
    }
    return FAIL(err, ENODEV, "the driver does not show Slurm's GPU %d; tell an administrator",
                index);
}

static int find_gpus(const struct machine *machine, const char *folder, unsigned job,
                     struct job_state *state, struct error *err)
{
    AUTO_FREE struct gres_conf *conf = malloc(sizeof *conf);
    const char *node = getenv("SLURMD_NODENAME"), *list = getenv("SLURM_JOB_GPUS");
    char path[PATH_MAX];
    cpu_set_t indices;
    if (!conf)
        return FAIL_NO_MEMORY(err);
    if (!node || !list || !cpus_parse(list, &indices) || !CPU_COUNT(&indices))
        return FAIL(err, EINVAL, NOT_WHOLE);
    if (gres_conf_read(conf, slurm_conf_path(path, "gres.conf"), node, err) < 0 ||
        gres_conf_order(conf, slurm_conf_path(path, "slurm.conf"), node, err) < 0 ||
        (conf->shares && check_unshared(job, err) < 0) ||
        ((!conf->count || conf->detects) && check_detected(machine, folder, err) < 0))
        return -1;
    int count = 0;
    for (int index = 0; index < CPU_SETSIZE && count < MOST_GPUS; index++) {
        struct job_gpu *gpu = &state->gpus[count];
        int position = CPU_ISSET(index, &indices) ? find_gpu(machine, conf, index, gpu, err) : 0;
        if (position < 0)
            return -1;
        if (!CPU_ISSET(index, &indices))
            continue;
        struct mig_goal was;
        AUTO_TEXT struct text layout = {0};
        mig_goal_of(machine, position, &was);
        if (was.mode == MIG_ON)
            text_add_layout(&layout, &was.layout);
        if (layout.failed)
            return FAIL_NO_MEMORY(err);
        copy_string(gpu->was_mig, sizeof gpu->was_mig, text_string(&layout));
        count++;
    }
    state->count = count;
    return 0;
}

/* An empty layout is MIG off. */
static int set_layout(struct observer *observer, struct job_gpu *gpu, const char *layout,
                      struct error *err)
{
    const struct machine *machine = observer->machine;
    struct mig_goal goal = {.mode = *layout ? MIG_ON : MIG_OFF};
    copy_string(goal.gpu, sizeof goal.gpu, gpu->uuid);
    if ((*layout && layout_parse(layout, &goal.layout, err) < 0) ||
        mig_reach(observer, &(struct occupants){.machine = machine}, &goal, err) < 0)
        return -1;
    struct device_list slices = {0};
    AUTO_TEXT struct text uuids = {0};
    list_add_expanded(&slices, machine, machine_find(machine, gpu->uuid));
    text_add_uuids(&uuids, machine, &slices);
    copy_string(gpu->slices, sizeof gpu->slices, text_string(&uuids));
    make_slice_nodes(machine);
    return uuids.failed ? FAIL_NO_MEMORY(err) : 0;
}

static int set_mode(struct observer *observer, const struct job_gpu *gpu, enum compute_mode mode,
                    struct error *err)
{
    int position = machine_find(observer->machine, gpu->uuid);
    if (position < 0)
        return FAIL(err, ENODEV, "%s does not answer", gpu->uuid);
    return mode == MODE_UNKNOWN ? 0 : compute_mode_set(observer, position, mode, err);
}

static int set_up(struct observer *observer, const char *folder, unsigned job,
                  struct job_state *state, struct error *err)
{
    char path[PATH_MAX];
    enum compute_mode mode = MODE_UNKNOWN;
    /* The epilog must know the former state, whenever we are killed. */
    if ((state->mode[0] && compute_mode_parse(state->mode, &mode, err) < 0) ||
        observer_look(observer, err) < 0 ||
        find_gpus(observer->machine, folder, job, state, err) < 0 ||
        job_state_write(state, job_state_path(path, folder, job), err) < 0)
        return -1;
    for (struct job_gpu *gpu = state->gpus; gpu < state->gpus + state->count; gpu++)
        if ((state->mig[0] && set_layout(observer, gpu, state->mig, err) < 0) ||
            set_mode(observer, gpu, mode, err) < 0)
            return -1;
    return 0;
}

int job_gpus_prepare(struct observer *observer, const char *folder, unsigned job, const char *mig,
                     const char *mode, struct error *err)
{
    AUTO_FREE struct job_state *state = calloc(1, sizeof *state);
    char path[PATH_MAX];
    if (!state)
        return FAIL_NO_MEMORY(err);
    /* A requeued job keeps its number. */
    if (job_gpus_restore(observer, folder, job, err) < 0)
        return -1;
    copy_string(state->mig, sizeof state->mig, mig);
    copy_string(state->mode, sizeof state->mode, mode);
    state->ready = set_up(observer, folder, job, state, err) == 0;
    if (!state->ready)
        copy_string(state->error, sizeof state->error, err->text);
    return job_state_write(state, job_state_path(path, folder, job), err) < 0 || !state->ready ? -1
                                                                                               : 0;
}

/* The slices were made for the job, so whatever is still on them has escaped from it, or strayed
 * there. Left alone, it would drain the node. */
static void evict(const struct machine *machine, const struct job_gpu *gpu)
{
    int64_t seen = clock_now(), deadline = deadline_after(DYING_PATIENCE);
    for (int i = 0; i < machine->process_count; i++) {
        const struct gpu_process *process = &machine->processes[i];
        const struct device *device = &machine->devices[process->device];
        if (device->is_slice && strstr(gpu->slices, device->uuid) && process->local &&
            process->uid != 0 && kill(process->pid, SIGKILL) == 0)
            process_await(process->pid, seen, deadline);
    }
}

int job_gpus_restore(struct observer *observer, const char *folder, unsigned job, struct error *err)
{
    AUTO_FREE struct job_state *state = malloc(sizeof *state);
    char path[PATH_MAX];
    if (!state)
        return FAIL_NO_MEMORY(err);
    if (job_state_read(state, job_state_path(path, folder, job), err) < 0)
        return err->code == ENOENT ? 0 : -1;
    if (state->count && observer_look(observer, err) < 0)
        return -1;
    int result = 0;
    for (struct job_gpu *gpu = state->gpus; gpu < state->gpus + state->count; gpu++) {
        evict(observer->machine, gpu);
        if ((state->mig[0] && set_layout(observer, gpu, gpu->was_mig, err) < 0) ||
            set_mode(observer, gpu, gpu->was_mode, err) < 0)
            result = -1;
    }
    if (result == 0)
        unlink(path);
    return result;
}
