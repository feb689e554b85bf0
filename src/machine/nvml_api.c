#include "machine/nvml_api.h"

#include "base/library.h"
#include "base/scope.h"

#define NV_SYMBOL(name, required, parameters) {"nvml" #name, offsetof(struct nvml, name), required},
static const struct symbol symbols[] = {NV_FUNCTIONS(NV_SYMBOL)};

static int explain(int code, struct error *err)
{
    switch (code) {
    case NV_ERROR_DRIVER_NOT_LOADED:
        return FAIL(err, ENODEV,
                    "the NVIDIA kernel driver is not loaded; load it (sudo modprobe nvidia) or, "
                    "on a cluster, move to a GPU node");
    case NV_ERROR_LIB_RM_VERSION_MISMATCH:
        return FAIL(err, ENODEV,
                    "the NVIDIA kernel driver and its libraries are of different versions, as "
                    "after an upgrade; reboot the machine");
    case NV_ERROR_NO_PERMISSION:
    case NV_ERROR_OPERATING_SYSTEM:
        return FAIL(err, EACCES,
                    "this process may not open the NVIDIA driver; check the group and mode of "
                    "/dev/nvidiactl, and that the job or container was given a GPU");
    default:
        return FAIL(err, EIO,
                    "the NVIDIA driver failed to start (NVML error %d); restart the container if "
                    "this is one, else look for NVRM in the kernel's log",
                    code);
    }
}

static int load(struct nvml *nvml, struct error *err)
{
    struct error why;
    /* The name without a version may be the toolkit's link stub. */
    if (library_load("libnvidia-ml.so.1", symbols, COUNT_OF(symbols), nvml, &why) == 0)
        return 0;
    *nvml = (struct nvml){.code = why.code == ENOENT ? NV_ERROR_LIBRARY_NOT_FOUND
                                                     : NV_ERROR_FUNCTION_NOT_FOUND};
    if (why.code != ENOENT)
        return FAIL(err, ENODEV, "%s; reinstall or upgrade the NVIDIA driver", why.text);
    return FAIL(err, ENODEV,
                "no NVIDIA driver was found (libnvidia-ml.so.1 does not load); install it, move "
                "to a GPU node, or start the container with --gpus");
}

int nvml_start(struct nvml *nvml, struct error *err)
{
    if (nvml->started)
        return 0;
    if (!nvml->Init_v2 && load(nvml, err) < 0)
        return -1;
    nvml->code = nvml->Init_v2();
    nvml->started = nvml->code == NV_SUCCESS;
    return nvml->started ? 0 : explain(nvml->code, err);
}

void nvml_stop(struct nvml *nvml)
{
    if (nvml->started)
        nvml->Shutdown();
    nvml->started = false;
}
