/* What every NVML call does first: count itself, misbehave if told to, and check its handle. */
#pragma once

#include "nvml/exports.h"
#include "state/state.h"

extern struct session {
    struct machine *machine; /* NULL outside nvmlInit and nvmlShutdown */
    int gpus[MAX_GPUS];      /* by NVML index */
    int gpu_count;
} session;

/* The device behind a handle, and the GPU that it is or lies on. */
struct target {
    int number;
    const struct device *device, *gpu;
};

int enter(const char *function, bool arguments_valid);
int enter_device(const char *function, bool arguments_valid, ml_handle handle,
                 struct target *target);
int resolve_handle(const char *function, ml_handle handle, struct target *target);
ml_handle handle_of(int number);
/* The code for a question about one of the device's facts. */
int ask(const struct device *device, enum fact fact);
bool caller_is_root(void);
int copy_out(const char *text, char *buffer, unsigned size);
void describe_pci(struct pci_address address, struct ml_pci *pci);
/* Nonzero where a due reset has no better way to show than by failing ordinary calls. */
int reset_refusal(const struct device *gpu);

/* Declares `target`. */
#define ENTER_DEVICE(handle, arguments_valid)                                                      \
    struct target target;                                                                          \
    TRY(enter_device(__func__, arguments_valid, handle, &target))
