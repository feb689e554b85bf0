#include "cli/acquire.h"

#include "base/clock.h"
#include "base/scope.h"
#include "base/units.h"
#include "cli/output.h"
#include "launch/affinity.h"
#include "launch/cutting.h"
#include "launch/team.h"
#include "ledger/gate.h"
#include "machine/mask.h"

/* A rank that stood at the gate for longer looks at the machine again before it reserves. */
#define STILL_FRESH (200 * MILLISECOND)

static void describe(const struct claim *claim, struct text *need, struct text *obstacles)
{
    text_add_need(need, &claim->need, claim->site->observer.machine);
    text_add_obstacles(obstacles, claim);
}

void say_waiting(const struct claim *claim)
{
    AUTO_TEXT struct text need = {0};
    AUTO_TEXT struct text obstacles = {0};
    describe(claim, &need, &obstacles);
    say("waiting for %s, number %d in the queue as %s: %s", text_string(&need), claim_place(claim),
        claim->self.id, text_string(&obstacles));
}

void say_none_free(const struct claim *claim, int64_t waited)
{
    AUTO_TEXT struct text need = {0};
    AUTO_TEXT struct text obstacles = {0};
    describe(claim, &need, &obstacles);
    say("could not get %s %s%s: %s; gpuset ls shows who has what", text_string(&need),
        waited > 0 ? "within " : "now", waited > 0 ? format_duration(waited).text : "",
        text_string(&obstacles));
}

static int refuse(const struct acquisition *acquisition, const struct error *err)
{
    AUTO_TEXT struct text advice = {0};
    if (err->code == EDOM && acquisition->rank.size > 1) {
        text_add(&advice, "; ");
        text_add_rank_advice(&advice, &acquisition->rank, &acquisition->settings->request);
    }
    say("%s%s", err->text, text_string(&advice));
    return EXIT_CANNOT_LAUNCH;
}

static int await_grant(const struct acquisition *acquisition, struct claim *claim)
{
    const struct launch_settings *settings = acquisition->settings;
    claim->dry_run = settings->dry_run;
    claim->may_queue = !settings->dry_run && clock_now() < acquisition->deadline;
    for (bool told = settings->quiet || !claim->may_queue;; told = true) {
        struct error err;
        enum claim_result result = claim_and_cut(claim, &err);
        if (result == CLAIM_GRANTED)
            return 0;
        if (result == CLAIM_RELEASED) {
            say("our place in the queue was released");
            return EXIT_NO_DEVICE;
        }
        if (result != CLAIM_WAITING)
            return refuse(acquisition, &err);
        bool late = !claim->may_queue || clock_now() >= acquisition->deadline;
        if (late && !claim->undecided)
            break;
        if (!told)
            say_waiting(claim);
        claim_wait(claim, late ? FOREVER : acquisition->deadline);
    }
    say_none_free(claim, settings->dry_run ? 0 : settings->wait);
    if (acquisition->refused_to_wait)
        say("a launch over several nodes does not queue, since two could each hold a node for "
            "ever; give --wait DURATION to queue anyway");
    claim_cancel(claim);
    return EXIT_NO_DEVICE;
}

static void prepare(const struct acquisition *acquisition, struct claim *claim,
                    const struct request *request)
{
    claim_prepare(claim, acquisition->site, request);
    claim->record.note = (char *)acquisition->settings->note;
    claim->record.command = (char *)acquisition->command;
    copy_string(claim->record.launch, sizeof claim->record.launch, acquisition->rank.key);
}

static int acquire_alone(struct acquisition *acquisition, bool bound)
{
    struct request request = acquisition->settings->request;
    struct error err;
    if (bound && bound_ranks_fit(&acquisition->rank, &request, &err) < 0)
        return refuse(acquisition, &err);
    /* --gpus counts for the whole launch. */
    if (bound && request.gpus > 0)
        request.gpus =
            request.gpus > acquisition->rank.size ? request.gpus / acquisition->rank.size : 0;
    /* Nothing tells a bound rank how many siblings are on its device but the average. */
    int in_step = slurm_gpus_on_node();
    if (bound && request.booking.mps && is_whole(&request.booking) && in_step)
        request.booking.share = (acquisition->rank.size - 1) / in_step + 1;
    struct claim claim;
    prepare(acquisition, &claim, &request);
    claim.bound = bound;
    int status = await_grant(acquisition, &claim);
    struct seat *seat = &acquisition->seat;
    seat->lease = claim.lease;
    seat->own = seat->visible = claim.devices;
    if (status == 0 && acquisition->settings->bind_cpus)
        seat_choose_cpus(seat, acquisition->site->observer.machine, &acquisition->rank, NULL);
    return status;
}

static void sit_in_team(struct acquisition *acquisition, const struct team *team)
{
    const struct machine *machine = acquisition->site->observer.machine;
    const struct rank *rank = &acquisition->rank;
    struct seat *seat = &acquisition->seat;
    /* With all in its mask, every rank would land on the first slice. */
    bool one_slice =
        machine->devices[team->devices.at[0]].is_slice && driver_shows_one_slice(machine);
    if (acquisition->view == VIEW_DEFAULT)
        acquisition->view = rank->indexes_by_rank && !one_slice ? VIEW_ALL : VIEW_OWN;
    struct rank_map map = {&team->devices, rank->size, team->need.bookings, acquisition->view};
    rank_devices(&map, rank->local, &seat->own);
    rank_visible(&map, rank->local, &seat->visible);
    if (acquisition->settings->bind_cpus)
        seat_choose_cpus(seat, machine, rank, &map);
}

/* Queues for this rank's devices, as a request nested in the launch's lease. */
static int await_seat(struct acquisition *acquisition, const struct team *team)
{
    AUTO_TEXT struct text uuids = {0};
    text_add_uuids(&uuids, acquisition->site->observer.machine, &acquisition->seat.own);
    if (uuids.failed || setenv(LEASE_VARIABLE, team->id, 1) < 0)
        return refuse(acquisition, &(struct error){ENOMEM, "out of memory"});
    struct request request = {.devices = uuids.data};
    struct claim claim;
    prepare(acquisition, &claim, &request);
    int status = await_grant(acquisition, &claim);
    acquisition->seat.lease = claim.lease;
    return status;
}

static int acquire_in_team(struct acquisition *acquisition)
{
    const struct launch_settings *settings = acquisition->settings;
    const struct rank *rank = &acquisition->rank;
    struct site *site = acquisition->site;
    struct error err;
    struct team team;
    int64_t arrived = clock_now();
    AUTO_CLOSE int gate = -1;
    observer_close(&site->observer);
    if (!settings->dry_run && (gate = gate_enter(&site->ledger, rank->launcher_pid, &err)) < 0)
        return refuse(acquisition, &err);
    site->fresh = site->fresh && clock_now() - arrived < STILL_FRESH;
    /* A sibling may have cut slices, and a slice is checked only while NVML is open. */
    if (has_partitioned_gpu(site->observer.machine) && observer_look(&site->observer, &err) < 0)
        return refuse(acquisition, &err);
    site->fresh |= site->observer.nvml.started;

    struct claim claim;
    prepare(acquisition, &claim, &settings->request);
    claim.record.ranks = rank->size;
    int found = team_find(&team, site, &settings->request, rank, &err);
    if (found == 0) {
        int status = await_grant(acquisition, &claim);
        if (status)
            return status;
        found = team_found(&team, &claim, rank, &err);
    }
    if (found >= 0) {
        sit_in_team(acquisition, &team);
        found =
            settings->dry_run ? 1 : team_join(&team, site, &claim.record, &acquisition->seat, &err);
    }
    held_leave(&claim.lease);
    drop_fd(&gate);
    return found < 0 ? refuse(acquisition, &err) : found ? 0 : await_seat(acquisition, &team);
}

static int settle_rank(struct acquisition *acquisition, struct error *err)
{
    if (!acquisition->rank.launcher || !getenv(LEASE_VARIABLE))
        return 0;
    struct view view = {0};
    int result = view_read(&view, &acquisition->site->ledger, NULL, err);
    if (result == 0)
        rank_forget_if_child(&acquisition->rank, view_inherited(&view));
    view_free(&view);
    return result;
}

static int acquire_seat(struct acquisition *acquisition)
{
    const struct launch_settings *settings = acquisition->settings;
    const struct rank *rank = &acquisition->rank;
    struct error err;
    if (settle_rank(acquisition, &err) < 0)
        return refuse(acquisition, &err);
    acquisition->refused_to_wait =
        settings->wait == UNKNOWN && rank->multi_node && !scheduler_find(NULL);
    acquisition->deadline = acquisition->refused_to_wait ? 0
                            : settings->wait == UNKNOWN  ? FOREVER
                                                         : deadline_after(settings->wait);
    acquisition->seat = (struct seat){.lease = NOT_HELD, .tells_jax = rank->size > 1};
    if (rank->size == 1)
        return acquire_alone(acquisition, false);
    return rank_is_bound(rank, acquisition->site, &settings->request)
               ? acquire_alone(acquisition, true)
               : acquire_in_team(acquisition);
}

int acquire_on_site(struct acquisition *acquisition)
{
    const struct launch_settings *settings = acquisition->settings;
    struct site *site = acquisition->site;
    struct error err;
    if (site_open(site, observations_for(&settings->request, acquisition->rank.size),
                  !settings->dry_run, &err) < 0)
        return refuse(acquisition, &err);
    int status = acquire_seat(acquisition);
    observer_close(&site->observer);
    return status;
}
