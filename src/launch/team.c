#include "launch/team.h"

#include "base/process.h"
#include "base/scope.h"

#include <string.h>

bool rank_is_bound(const struct rank *rank, const struct site *site, const struct request *request)
{
    struct device_list granted, usable = {0};
    grant_devices(&site->grant, site->observer.machine, &granted);
    for (int i = 0; i < granted.count; i++)
        list_add_expanded(&usable, site->observer.machine, granted.at[i]);
    int shown = usable.count > site->grant.entries ? usable.count : site->grant.entries;
    switch (rank->binding) {
    case BOUND_IF_SHORT:
        return !site->grant.everything && shown < rank->size && is_whole(&request->booking) &&
               !request->booking.mps;
    case BOUND_IF_NARROWED:
        return shown > 0 && shown < slurm_gpus_on_node();
    default:
        return rank->binding == BOUND;
    }
}

static int devices_for_each(const struct request *request)
{
    return request->gpus_per_task ? request->gpus_per_task : 1;
}

int bound_ranks_fit(const struct rank *rank, const struct request *request, struct error *err)
{
    int wanted = rank->size * devices_for_each(request), in_step = slurm_gpus_on_node();
    int on_each = request->booking.share ? request->booking.share : 1;
    if (!same_string(rank->launcher, "srun") || !in_step || request->booking.vram ||
        (request->booking.mps && !request->booking.share) || wanted <= (int64_t)in_step * on_each)
        return 0;
    return FAIL(err, EDOM, "%d ranks on this node need %d devices, but Slurm gave them %d",
                rank->size, (wanted - 1) / on_each + 1, in_step);
}

static bool is_same_request(const struct lease *lease, const struct team *team,
                            const struct rank *rank)
{
    int bookings = 0;
    for (size_t i = 0; i < lease->holding_count; i++)
        bookings += lease->holdings[i].parts;
    bool same = lease->ranks == rank->size && bookings == team->need.bookings &&
                team->devices.count == team->need.count &&
                lease->booking.vram == team->need.booking.vram &&
                lease->booking.share == team->need.booking.share &&
                lease->booking.mps == team->need.booking.mps;
    for (int i = 0; i < team->devices.count; i++)
        same &= list_has(&team->need.candidates, team->devices.at[i]);
    return same;
}

static int adopt(struct team *team, const struct lease *lease, const struct site *site,
                 const struct request *request, const struct rank *rank, struct error *err)
{
    const struct machine *machine = site->observer.machine;
    struct bounds bounds = {
        .narrowed_by = site->grant.reason, .parent = lease->above, .ranks = rank->size};
    grant_devices(&site->grant, machine, &bounds.allowed);
    if (need_resolve(request, machine, &bounds, &team->need, err) < 0)
        return -1;
    copy_string(team->id, sizeof team->id, lease->id);
    lease_devices(lease, machine, &team->devices);
    if (is_same_request(lease, team, rank))
        return 1;
    return FAIL(err, EINVAL,
                "this launch already holds lease %s, which does not fit this rank's request or "
                "mask; give every rank the same gpuset options and the same mask",
                lease->id);
}

int team_find(struct team *team, const struct site *site, const struct request *request,
              const struct rank *rank, struct error *err)
{
    struct view view = {0};
    int found = view_read(&view, &site->ledger, NULL, err);
    for (size_t i = 0; found == 0 && i < view.lease_count; i++) {
        const struct lease *lease = &view.leases[i];
        if (lease->alive && lease->ranks && lease->uid == geteuid() &&
            same_string(lease->launch, rank->key))
            found = adopt(team, lease, site, request, rank, err);
    }
    view_free(&view);
    return found;
}

int team_found(struct team *team, const struct claim *claim, const struct rank *rank,
               struct error *err)
{
    copy_string(team->id, sizeof team->id, claim->lease.id);
    team->devices = claim->devices;
    team->need = claim->need;
    if (claim->dry_run)
        return 0;
    AUTO_TEXT struct text command = {0};
    if (!process_command(rank->launcher_pid, &command))
        text_add(&command, rank->launcher);
    if (held_name_process(&claim->lease, rank->launcher_pid, command.data) < 0)
        return FAIL(err, errno, "cannot write to the ledger: %s", strerror(errno));
    return 0;
}

/* A rank's script may start two commands at once. */
static bool is_taken(const struct view *view, const struct lease *launch,
                     const struct machine *machine, const struct device_list *devices)
{
    bool shared = !is_whole(&launch->booking) || launch->booking.mps;
    for (size_t i = 0; i < view->lease_count && !shared; i++)
        for (int k = 0; k < devices->count; k++)
            if (view->leases[i].alive && view->leases[i].above == launch &&
                lease_holding(&view->leases[i], &machine->devices[devices->at[k]]))
                return true;
    return false;
}

int team_join(const struct team *team, const struct site *site, const struct lease *record,
              struct seat *seat, struct error *err)
{
    AUTO_FREE struct holding *holdings = calloc((size_t)seat->own.count, sizeof *holdings);
    if (!holdings)
        return FAIL_NO_MEMORY(err);
    for (int i = 0; i < seat->own.count; i++)
        holdings[i] = holding_of(&site->observer.machine->devices[seat->own.at[i]], 1);
    struct lease own = *record;
    copy_string(own.parent, sizeof own.parent, team->id);
    own.ranks = 0;
    own.holdings = holdings;
    own.holding_count = (size_t)seat->own.count;
    own.booking = team->need.booking;
    /* A nested share is a part of its parent's, which here is for all ranks on the device. */
    int sharers = need_parts(&team->need, list_position(&team->devices, seat->own.at[0]));
    if (own.booking.share || (is_whole(&own.booking) && sharers > 1))
        own.booking.share = sharers;
    if (held_publish(&seat->lease, &site->ledger, &own, err) < 0)
        return -1;

    struct view view = {0};
    int result = view_read(&view, &site->ledger, seat->lease.id, err);
    const struct lease *launch = view_find(&view, team->id);
    if (result == 0)
        result = launch ? !is_taken(&view, launch, site->observer.machine, &seat->own)
                        : FAIL(err, ESRCH, "the launch ended before this rank could join it");
    view_free(&view);
    if (result <= 0)
        held_withdraw(&seat->lease, &site->ledger);
    return result;
}

static int count_entries(const char *list)
{
    int count = list && *list;
    for (; list && (list = strchr(list, ',')); list++)
        count++;
    return count;
}

/* Which of Slurm's options left the step short. */
static void add_slurm_advice(struct text *text, const struct rank *rank, int each)
{
    int wanted = rank->size * each, in_step = slurm_gpus_on_node();
    int in_job = count_entries(getenv("SLURM_JOB_GPUS"));
    if (getenv("SLURM_GPUS") && rank->multi_node)
        text_printf(text,
                    "Slurm's --gpus counts for the whole job, and put %d on this node: ask Slurm "
                    "for --gres=gpu:%d instead",
                    in_step, wanted);
    else if (same_string(rank->launcher, "srun") && in_job >= wanted)
        text_printf(text,
                    "the job has %d GPUs but this step has %d, because --gres=gpu:%d counts for "
                    "the node and not for each task: leave it off the srun line, or write "
                    "--gres=gpu:%d",
                    in_job, in_step, in_step, wanted);
    else
        text_printf(text, "ask Slurm for --gres=gpu:%d", wanted);
}

void text_add_rank_advice(struct text *text, const struct rank *rank, const struct request *request)
{
    int each = devices_for_each(request), wanted = rank->size * each;
    int in_step = slurm_gpus_on_node();
    bool has_daemon = !same_string(rank->launcher, "srun") && !rank->indexes_by_rank;
    bool short_step = in_step && in_step < wanted;
    if (!short_step && (request->gpus > 0 || request->devices))
        text_printf(text, "give %s %d devices", request->devices ? "--device" : "--gpus", wanted);
    else if (has_daemon && getenv("SLURM_GPUS_PER_TASK"))
        text_printf(text,
                    "Slurm counts %s's daemon as one task: replace --gpus-per-task with "
                    "--gres=gpu:%d",
                    rank->launcher, wanted);
    else if (short_step)
        add_slurm_advice(text, rank, each);
    else
        text_add(text, "start fewer ranks");
    if (short_step)
        text_printf(text,
                    "; or let the ranks share, with gpuset run --share %d, --vram SIZE or --mps",
                    (wanted - 1) / in_step + 1);
    else
        text_add(text, "; or let the ranks share, with gpuset run --share K, --vram SIZE or --mps");
}
