/* The device files of MIG, and handing the driver's own capability to a group. */
#pragma once

#include "base/error.h"
#include "machine/capability.h"

/* The kernel makes no device files, and slurmd does not start without those of its slices. */
void make_slice_nodes(const struct machine *machine);
/* Until the next reboot. With group 0 it is root's alone again. */
int delegate_to(const struct capability *config, gid_t group, struct error *err);
/* The same steps as commands. */
void text_add_delegation(struct text *text, const struct capability *config, const char *group);
