#include "place/mig/uncut.h"

#include "place/mig/arrange.h"

#include <stdio.h>
#include <string.h>

/* One that the driver did not name, or that is half made or half removed, may still be the cut. */
static bool has_other_slice(const struct cut *cut, const struct machine *machine, int gpu, int id)
{
    for (const struct device *slice = machine->devices;
         slice < machine->devices + machine->device_count; slice++)
        if (slice->gpu == gpu && slice->gpu_instance == id && slice->uuid[0] && cut->slice[0] &&
            !same_string(slice->uuid, cut->slice))
            return true;
    return false;
}

const struct mig_instance *cut_instance(const struct cut *cut, const struct machine *machine)
{
    int gpu = machine_find(machine, cut->gpu);
    const struct grid *grid = gpu < 0 ? NULL : grid_of(machine, gpu);
    for (int i = 0; grid && i < grid->instances.count; i++) {
        const struct mig_instance *instance = &grid->instances.at[i];
        if (instance->start == cut->start && !has_other_slice(cut, machine, gpu, instance->id) &&
            same_string(grid->profiles[instance->profile].name, cut->profile))
            return instance;
    }
    return NULL;
}

/* For `any`, the smallest plain profile that is large enough. */
static int profile_for(const struct grid *grid, const struct request *request)
{
    if (!same_string(request->mig, "any"))
        return grid_find_profile(grid, request->mig);
    int best = -1;
    for (int i = 0; i < grid->profile_count; i++) {
        const struct mig_profile *profile = &grid->profiles[i],
                                 *rival = &grid->profiles[best < 0 ? i : best];
        if (strpbrk(profile->name, "+-") || profile->memory < request->booking.vram ||
            profile->memory + profile->memory / 32 < request->min_vram)
            continue;
        if (best < 0 || profile->size < rival->size ||
            (profile->size == rival->size && profile->compute < rival->compute))
            best = i;
    }
    return best;
}

int cost_of_cutting(const struct grid *grid, struct instances *instances, int profile)
{
    struct mig_instance another = whole_instance(grid, profile);
    struct instances trial = *instances;
    int before = room_left(grid, units_taken(grid, instances));
    instances_add(&trial, &another);
    if (!arrange_roomiest(grid, &trial))
        return -1;
    *instances = trial;
    return before - room_left(grid, units_taken(grid, instances));
}

static void add_one(struct machine *machine, int gpu, const struct mig_profile *profile, int cost)
{
    char name[PROFILE_SIZE];
    copy_string(name, sizeof name, profile->name);
    struct device *slice = &machine->devices[machine->device_count++];
    *slice = machine->devices[gpu];
    slice->is_slice = slice->is_uncut = true;
    slice->cut_cost = cost;
    slice->total = slice->usable = profile->memory;
    slice->used = slice->reserved = 0;
    slice->mig_mode = slice->display = UNKNOWN;
    copy_string(slice->profile, sizeof slice->profile, profile->name);
    snprintf(slice->id, sizeof slice->id, "%d:new", slice->index);
    size_t length = strlen(slice->name);
    snprintf(slice->name + length, sizeof slice->name - length, " MIG %s", name);
}

void add_uncut_slices(struct machine *machine, const struct request *request,
                      const struct occupants *occupants, const struct cut *cuts, size_t cut_count)
{
    while (machine->device_count && machine->devices[machine->device_count - 1].is_uncut)
        machine->device_count--;
    for (int gpu = 0, real = machine->device_count; gpu < real; gpu++) {
        const struct grid *grid = &machine->grids[machine->devices[gpu].index];
        int profile = is_partitioned(&machine->devices[gpu]) && grid->may_manage
                          ? profile_for(grid, request)
                          : -1;
        if (profile < 0)
            continue;
        bool in_flux = is_occupied(occupants, gpu, NULL);
        machine->devices[gpu].has_idle_cut = false;
        struct instances lasting = {0}, present = grid->instances;
        for (const struct mig_instance *instance = grid->instances.at;
             instance < grid->instances.at + grid->instances.count; instance++) {
            bool is_cut = false;
            for (size_t i = 0; i < cut_count; i++)
                is_cut |= cut_instance(&cuts[i], machine) == instance;
            if (!is_cut)
                instances_add(&lasting, instance);
            else if (!in_flux && !instance_is_occupied(occupants, gpu, instance, NULL))
                machine->devices[gpu].has_idle_cut = true;
        }
        int now = count_fitting(grid, &present, profile), cost = 0;
        for (int i = 0, ever = count_fitting(grid, &lasting, profile);
             i < ever && machine->device_count < MOST_DEVICES; i++) {
            int next_cost = cost_of_cutting(grid, &present, profile);
            cost = next_cost > cost ? next_cost : cost;
            add_one(machine, gpu, &grid->profiles[profile], i < now ? cost : -1);
        }
    }
}
