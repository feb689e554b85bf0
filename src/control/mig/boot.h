/* systemd units for what a reboot undoes. They run this very program, before slurmd. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <limits.h>

struct boot_unit {
    char path[PATH_MAX], link[PATH_MAX];
    struct text content;
};

/* `arguments` need no quoting. Free it with text_free(&unit->content). */
int boot_unit_prepare(struct boot_unit *unit, const char *name, const char *description,
                      const char *arguments, struct error *err);
/* Writes and enables it. */
int boot_unit_install(const struct boot_unit *unit, struct error *err);
int boot_unit_remove(const struct boot_unit *unit, struct error *err);
