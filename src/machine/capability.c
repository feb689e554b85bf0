#include "machine/capability.h"

#include "base/files.h"

#include <stdlib.h>
#include <string.h>

#define CAPABILITIES "/proc/driver/nvidia/capabilities"

static bool read_minor(struct capability *capability)
{
    char text[256];
    read_small_file(capability->file, text, sizeof text);
    const char *number = after_prefix(text, "DeviceFileMinor:");
    capability->minor = number ? (int)strtol(number, NULL, 10) : UNKNOWN;
    system_path(capability->node, sizeof capability->node, CAPABILITY_NODE "%d", capability->minor);
    return capability->minor > 0;
}

bool config_capability(struct capability *capability)
{
    system_path(capability->file, PATH_MAX, CAPABILITIES "/mig/config");
    return read_minor(capability);
}

bool slice_capabilities(const struct device *slice, struct capability pair[2])
{
    system_path(pair[0].file, PATH_MAX, CAPABILITIES "/gpu%d/mig/gi%d/access", slice->minor,
                slice->gpu_instance);
    system_path(pair[1].file, PATH_MAX, CAPABILITIES "/gpu%d/mig/gi%d/ci%d/access", slice->minor,
                slice->gpu_instance, slice->compute_instance);
    return read_minor(&pair[0]) && read_minor(&pair[1]);
}
