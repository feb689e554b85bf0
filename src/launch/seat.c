#include "launch/seat.h"

#include "base/scope.h"
#include "ledger/view.h"
#include "machine/mask.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#define JAX_VARIABLE "JAX_LOCAL_DEVICE_IDS"

enum { HIGH_DESCRIPTOR = 500 };

int lock_descriptor(void)
{
    static int chosen;
    if (chosen)
        return chosen;
    struct rlimit limit;
    bool low = getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur / 2 < HIGH_DESCRIPTOR;
    /* Not a copy of one of our streams, which a stuck thread or child would then keep open. */
    AUTO_CLOSE int placeholder = open("/", O_PATH | O_CLOEXEC);
    /* The first that is free: a nested command keeps its parent's lock as well. */
    chosen = fcntl(placeholder, F_DUPFD_CLOEXEC, low ? limit.rlim_cur / 2 : HIGH_DESCRIPTOR);
    return chosen;
}

void text_add_uuids(struct text *text, const struct machine *machine,
                    const struct device_list *devices)
{
    for (int i = 0; i < devices->count; i++)
        text_printf(text, "%s%s", i ? "," : "", machine->devices[devices->at[i]].uuid);
}

/* Many programs accept only integers, but those name the right card only where CUDA and NVML
 * count alike. An MPS daemon renumbers. */
static bool indices_are_safe(const struct machine *machine)
{
    for (int i = 0; i < machine->device_count; i++)
        if (machine->devices[i].health != HEALTH_OK || is_partitioned(&machine->devices[i]))
            return false;
    return !getenv("CUDA_MPS_PIPE_DIRECTORY") && access("/tmp/nvidia-mps/control", F_OK) < 0;
}

static int add_mask(struct text *text, const struct seat *seat, const struct machine *machine,
                    enum id_form form, struct error *err)
{
    if (form == IDS_UUID || (form == IDS_AUTOMATIC && !indices_are_safe(machine))) {
        text_add_uuids(text, machine, &seat->visible);
        return 0;
    }
    struct device_list order;
    gpus_in_pci_order(machine, &order);
    for (int i = 0; i < seat->visible.count; i++) {
        int index = list_position(&order, seat->visible.at[i]);
        if (index < 0)
            return FAIL(err, EINVAL, "an index cannot name slice %s; leave out --ids index",
                        machine->devices[seat->visible.at[i]].id);
        text_printf(text, "%s%d", i ? "," : "", index);
    }
    return 0;
}

/* `ours` is strings one after the other. */
static bool is_replaced(const struct text *ours, const char *entry)
{
    size_t name = strcspn(entry, "=") + 1;
    for (size_t at = 0; at < ours->length; at += strlen(ours->data + at) + 1)
        if (strncmp(ours->data + at, entry, name) == 0)
            return true;
    return false;
}

static char **merge_with_environ(const struct text *ours)
{
    AUTO_TEXT struct text merged = {.failed = ours->failed};
    for (size_t i = 0; environ && environ[i]; i++)
        if (!is_replaced(ours, environ[i]))
            text_add_bytes(&merged, environ[i], strlen(environ[i]) + 1);
    text_add_bytes(&merged, ours->data, ours->length);
    return text_to_words(&merged);
}

char **seat_environment(const struct seat *seat, const struct machine *machine, enum id_form form,
                        struct error *err)
{
    AUTO_TEXT struct text ours = {0};
    text_add(&ours, MASK_VARIABLE "=");
    if (add_mask(&ours, seat, machine, form, err) < 0)
        return NULL;
    text_printf(&ours,
                "%c" ORDER_VARIABLE "=" PCI_ORDER "%c" LEASE_VARIABLE "=%s%cGPUSET_UUIDS=", 0, 0,
                seat->lease.id, 0);
    text_add_uuids(&ours, machine, &seat->own);
    if (seat->tells_jax || getenv(JAX_VARIABLE)) {
        text_printf(&ours, "%c" JAX_VARIABLE "=", 0);
        for (int i = 0; i < seat->own.count; i++)
            text_printf(&ours, "%s%d", i ? "," : "",
                        list_position(&seat->visible, seat->own.at[i]));
    }
    text_add_char(&ours, '\0');
    char **merged = merge_with_environ(&ours);
    if (!merged)
        error_set(err, ENOMEM, "out of memory");
    return merged;
}
