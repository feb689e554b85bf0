/* Reads Slurm's configuration files. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "machine/machine.h"

#include <limits.h>

/* One GPU or slice that gres.conf gives a node. */
struct gres_device {
    char type[64], file[256]; /* the GPU's own file */
    int minor;                /* by that file's name, or UNKNOWN */
    int capabilities[2];      /* a slice's two minors; 0 for a GPU */
    size_t line;
};

struct gres_conf {
    struct gres_device devices[MOST_DEVICES];
    int count;
    bool detects; /* AutoDetect is on */
    bool shares;  /* jobs can have a part of a GPU, by gres/mps or gres/shard */
};

/* Of a file beside slurm.conf. */
char *slurm_conf_path(char path[PATH_MAX], const char *name);
/* Lines for other nodes are passed over. An error names the file and the line. */
int gres_conf_read(struct gres_conf *conf, const char *path, const char *node, struct error *err);
/* Puts the devices in the order in which Slurm numbers them: that of the types in the node's
 * Gres= in slurm.conf. */
int gres_conf_order(struct gres_conf *conf, const char *slurm_conf, const char *node,
                    struct error *err);
bool slurm_constrains_devices(void);
/* a[1-2],b gives a1, a2 and b, each ended by a NUL. False if it is malformed or huge. */
bool hostlist_expand(const char *list, struct text *names);
