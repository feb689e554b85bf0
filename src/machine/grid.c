#include "machine/grid.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

int grid_find_profile(const struct grid *grid, const char *name)
{
    for (int i = 0; i < grid->profile_count; i++)
        if (strcasecmp(grid->profiles[i].name, name) == 0)
            return i;
    return -1;
}

int split_slice_name(const char *name, const char **whole)
{
    bool has_part = isdigit((unsigned char)name[0]) && strncasecmp(name + 1, "c.", 2) == 0;
    *whole = has_part ? name + strlen("1c.") : name;
    return has_part ? name[0] - '0' : 0;
}

void instance_add_part(struct mig_instance *instance, int compute)
{
    size_t at = strlen(instance->parts);
    if (at == MOST_COMPUTE_PARTS)
        return;
    instance->parts[at + 1] = '\0';
    for (; at && instance->parts[at - 1] - '0' < compute; at--)
        instance->parts[at] = instance->parts[at - 1];
    instance->parts[at] = (char)('0' + compute);
}
