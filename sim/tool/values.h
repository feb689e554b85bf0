/* The kinds of value that a setting can have. Each reads from JSON's own type or from a string. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Far above any GPU, and low enough that sums of sizes cannot overflow. */
#define LARGEST_SIZE (INT64_C(1) << 50)

struct value_kind {
    const char *expected; /* completes "it must be" */
    bool (*parse)(const struct value_kind *kind, const char *text, void *field);
    bool is_text;        /* the field is a string, and there is no `parse` */
    const char *pattern; /* an extended regular expression for the whole text */
    int most;
    const char *choices[5]; /* by value */
};

extern const struct value_kind value_number, value_percent, value_minor, value_socket, value_flag,
    value_size, value_positive_size, value_duration, value_health, value_compute_mode, value_fabric,
    value_process_type, value_capability, value_pci, value_text, value_version, value_uuid,
    value_profile, value_functions, value_refusals, value_cpus;

/* Leaves the field alone if the value is bad. */
bool value_read(const struct value_kind *kind, json_t *value, void *field, size_t size);
/* A driver's version as VERSION gives it. An empty one is newer than all. */
int32_t version_number(const char *version);
