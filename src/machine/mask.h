/* CUDA_VISIBLE_DEVICES, read as the driver reads it. */
#pragma once

#include "machine/machine.h"

#define MASK_VARIABLE "CUDA_VISIBLE_DEVICES"
#define ORDER_VARIABLE "CUDA_DEVICE_ORDER"
#define PCI_ORDER "PCI_BUS_ID"

struct mask {
    struct device_list named; /* GPUs, partitioned or not, and slices */
    bool by_index;
    enum {
        MASK_FINE,
        MASK_INVALID_ENTRY, /* the list ends before it */
        MASK_REPEAT,        /* the whole list is void */
    } fault;
    size_t fault_start, fault_length; /* the entry, in the value */
};

/* cuInit fails with 101 on any other value than its two, even an empty one. NULL is unset. */
bool is_unknown_order(const char *value);
/* The GPUs that CUDA counts, as PCI_BUS_ID numbers them. */
void gpus_in_pci_order(const struct machine *machine, struct device_list *order);
/* `value` is NULL if unset. Integers are positions in `order`, and UUIDs name only its GPUs. */
void mask_parse(const struct machine *machine, const struct device_list *order, const char *value,
                struct mask *mask);
/* What one process gets of those, by CUDA ordinal: MIG has rules of its own. */
void mask_visible(const struct machine *machine, const struct mask *mask,
                  struct device_list *visible);
/* Before release 570 a process sees one slice, and nothing beside it. */
bool driver_shows_one_slice(const struct machine *machine);
