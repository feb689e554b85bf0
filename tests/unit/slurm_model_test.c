/* doctor's model of srun against every row of binding-cases.tsv, which real Slurm 22.05 gave. */
#include "unit.h"

#include "base/cpus.h"
#include "base/scope.h"
#include "doctor/shell/script.h"

#include <stdio.h>
#include <string.h>

enum { NAME, CONSTRAINED, OPTIONS, BODY, OTHERS_HOLD, STEPS, NODES, STEP_IDS, LOCAL_IDS, MASKS };
enum { ON_NODE = 12, CAN_OPEN = 16, COLUMNS };

/* The same task's value in a list like 0,1|2. */
static const char *of_task(const char *list, int task)
{
    static char value[64];
    while (task-- > 0)
        list = strchr(list, '|') + 1;
    copy_string(value, strcspn(list, "|") + 1, list);
    return value;
}

static int number_of_task(const char *list, int task)
{
    return (int)strtol(of_task(list, task), NULL, 10);
}

static uint64_t bits_of(const char *list)
{
    cpu_set_t set;
    uint64_t bits = 0;
    for (int i = 0; i < 64 && cpus_parse(list, &set); i++)
        bits |= CPU_ISSET(i, &set) ? UINT64_C(1) << i : 0;
    return bits;
}

static void check_tasks(char *const row[], const struct slurm_step *step)
{
    bool constrained = same_string(row[CONSTRAINED], "yes");
    int first = same_string(row[OTHERS_HOLD], "-") ? 0 : 2, tasks = 1;
    for (const char *at = row[MASKS]; (at = strchr(at, '|')); at++)
        tasks++;
    assert_int_equal(step->tasks, tasks);
    /* --gpus leaves it to Slurm how many each node gets. */
    if (same_string(row[NAME], "2nodes-gpus-uneven")) {
        assert_int_equal(step->gpus_per_node, COUNT_UNKNOWN);
        return;
    }
    for (int task = 0; task < tasks; task++) {
        assert_int_equal(step->gpus_per_node, number_of_task(row[ON_NODE], task));
        /* Unconstrained, only Slurm's mask shows what a task was given, and these have none. */
        if (!constrained && (strstr(row[BODY], "$SLURM_PROCID") || strstr(row[BODY], "bind=none")))
            continue;
        uint64_t real = bits_of(of_task(row[constrained ? CAN_OPEN : MASKS], task)) >> first;
        uint64_t foretold =
            slurm_task_gpus(step, number_of_task(row[LOCAL_IDS], task), constrained ? 0 : first);
        if (foretold != real)
            fail_msg("%s, constrained %s, task %d: 0x%lx, not 0x%lx", row[NAME], row[CONSTRAINED],
                     task, foretold, real);
    }
}

static void check_row(char *const row[])
{
    AUTO_TEXT struct text text = {0};
    text_printf(&text, "#!/bin/bash\n#SBATCH %s\n%s\n", row[OPTIONS], row[BODY]);
    struct source source = {row[NAME], text.data, text.length, .pasted = false};
    __attribute__((cleanup(script_free))) struct script script = {0};
    const struct slurm_step *steps[2];
    int count = 0;
    assert_int_equal(script_read(&script, &source, 2205, NULL), 0);
    EACH_COMMAND (command, &script)
        if (same_string(command->name, "probe") && command->place.step && count < 2)
            steps[count++] = &command->place.step->slurm;
    assert_int_equal(count > 0, strstr(row[BODY], "srun") != NULL);
    assert_int_equal(script.abandoned != NULL, ends_with(row[BODY], "&"));
    if (count == 1)
        check_tasks(row, steps[0]);
    if (count < 2 || script.abandoned)
        return;
    bool waits = slurm_step_waits_for(&script.jobs->slurm, steps[0], 1, steps[1]);
    if (waits != same_string(row[STEPS], "serialised"))
        fail_msg("%s: the steps are %s", row[NAME], row[STEPS]);
    assert_int_equal(steps[1]->gpus_per_node, number_of_task(row[ON_NODE], 1));
    assert_int_equal(steps[1]->shares_gpus, strstr(row[BODY], "--overlap") != NULL);
}

UNIT_TEST(the_model_foretells_what_slurm_did)
{
    FILE *table = fopen("tests/data/binding-cases.tsv", "r");
    assert_non_null(table);
    int rows = 0;
    for (char line[2048], *row[COLUMNS]; fgets(line, sizeof line, table); rows++) {
        char *rest = line;
        for (int i = 0; i < COLUMNS; i++)
            row[i] = strsep(&rest, "\t");
        if (rows)
            check_row(row);
    }
    fclose(table);
    assert_int_equal(rows - 1, 2 * 69);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_model_foretells_what_slurm_did)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
