/* The mask grammar against the high and medium rows of visibility-cases.tsv. */
#include "unit.h"

#include "base/scope.h"
#include "machine/mask.h"

#include <stdio.h>
#include <string.h>

static struct machine machine;
static char uuids[2][4][UUID_SIZE]; /* of g0 to g3, and of m0 to m2 */

static struct device *add_device(char kind, int number)
{
    int position = machine.device_count++;
    struct device *device = &machine.devices[position];
    *device = (struct device){.is_slice = kind == 'm', .gpu = kind == 'm' ? 0 : position};
    device->index = device->is_slice ? 0 : machine.gpu_count++;
    snprintf(device->id, sizeof device->id, "%c%d", kind, number);
    snprintf(device->pci, sizeof device->pci, "0000:%02x:00.0", device->index);
    copy_string(device->uuid, UUID_SIZE, uuids[device->is_slice][number]);
    return device;
}

static void add_slices(bool old_uuids)
{
    for (int i = 0; i < 3; i++) {
        struct device *slice = add_device('m', i);
        slice->gpu_instance = i ? 2 : 1;
        slice->compute_instance = i == 2;
        if (old_uuids)
            snprintf(slice->uuid, UUID_SIZE, "MIG-%.40s/%d/%d", uuids[0][0], slice->gpu_instance,
                     slice->compute_instance);
    }
}

static void make_machine(const char *name)
{
    machine.device_count = machine.gpu_count = 0;
    bool mig = starts_with(name, "mig"), old = starts_with(name, "mig460");
    copy_string(machine.driver, sizeof machine.driver,
                old                           ? "460.73.01"
                : starts_with(name, "mig570") ? "570.133.20"
                                              : "525.60.13");
    int end = starts_with(name, "migempty1") ? 1 : mig || starts_with(name, "mixed") ? 2 : 4;
    int first = starts_with(name, "cgroup") ? 2 : starts_with(name, "alone") ? 3 : 0;
    for (int i = first; i < end; i++) {
        add_device('g', i)->mig_mode = mig && i == 0;
        if (mig && i == 0 && !starts_with(name, "migempty"))
            add_slices(old);
    }
}

static bool agrees(const struct device_list *visible, char *expected)
{
    if (starts_with(expected, "error:"))
        return visible->count == 0;
    AUTO_TEXT struct text got = {0};
    text_add_ids(&got, &machine, visible);
    for (const char *choice; (choice = strsep(&expected, "|"));) {
        const char *set = after_prefix(choice, "anyorder:");
        bool same = set ? strlen(set) == got.length : same_string(choice, text_string(&got));
        for (int i = 0; set && i < visible->count; i++)
            same &= strstr(set, machine.devices[visible->at[i]].id) != NULL;
        if (same)
            return true;
    }
    return false;
}

static void check_row(char *row)
{
    const char *name = strsep(&row, "\t"), *ordering = strsep(&row, "\t");
    char *value = strsep(&row, "\t"), *expected = strsep(&row, "\t");
    make_machine(name);
    struct device_list order, visible;
    gpus_in_pci_order(&machine, &order);
    /* Which card is the faster is CUDA's to say, so the parser is told. */
    if (starts_with(name, "mixed") && !same_string(ordering, PCI_ORDER))
        order = (struct device_list){2, {1, 0}};
    bool is_set = value[0] == '<';
    value[strlen(value) - 1] = '\0';
    struct mask mask;
    mask_parse(&machine, &order, is_set ? value + 1 : NULL, &mask);
    mask_visible(&machine, &mask, &visible);
    if (!same_string(ordering, "unset") && is_unknown_order(ordering))
        visible.count = 0;
    if (!agrees(&visible, expected))
        fail_msg("%s: %s> should give %s", name, value, expected);
}

UNIT_TEST(masks_give_what_the_driver_gives)
{
    FILE *table = fopen("tests/data/visibility-cases.tsv", "r");
    assert_non_null(table);
    int checked = 0;
    for (char row[1024]; fgets(row, sizeof row, table);) {
        if (starts_with(row, "# ") && strchr("gm", row[2]) && row[4] == ' ') {
            copy_string(uuids[row[2] == 'm'][row[3] - '0'], strcspn(row + 5, " \n") + 1, row + 5);
        } else if ((ends_with(row, "\thigh\n") || ends_with(row, "\tmedium\n")) &&
                   !starts_with(row, "mps:")) {
            check_row(row);
            checked++;
        }
    }
    fclose(table);
    assert_int_equal(checked, 167);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(masks_give_what_the_driver_gives)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
