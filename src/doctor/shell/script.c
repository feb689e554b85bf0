#include "doctor/shell/walker.h"

#include <ctype.h>

void read_remarks(struct script *script, const struct comment *comment)
{
    AUTO_TEXT struct text text = {0};
    for (; comment && comment->extent.start < HEAD_OF_FILE; comment = comment->next) {
        const char *start = script->source->text + comment->extent.start;
        if (starts_with(start + 1, "SBATCH") || starts_with(start + 1, "#SBATCH"))
            continue;
        for (size_t i = 0; i < comment->extent.length && i < HEAD_OF_FILE; i++)
            text_add_char(&text, (char)tolower((unsigned char)start[i]));
        text_add_char(&text, '\n');
    }
    script->remarks = pool_text(&script->pool, &text);
    read_machine_hints(script->remarks, &script->machine);
}

static void note_libraries(struct script *script)
{
    EACH_ASSIGNMENT (a, script) {
        script->names_nccl |= starts_with(a->variable->name, "NCCL_");
        script->names_mps |= starts_with(a->variable->name, "CUDA_MPS_");
    }
    EACH_COMMAND (c, script) {
        script->names_mps |= mentions(c->name, "-mps _mps mps- mps_");
        for (size_t i = 1; i < c->count && word_in(c->name, "module ml"); i++)
            script->names_nccl |= mentions(c->args[i].text, "nccl");
    }
}

int script_read(struct script *script, const struct source *source, int slurm_version,
                struct error *err)
{
    *script = (struct script){.source = source, .slurm_version = slurm_version};
    if (source->length > SCRIPT_LARGEST)
        return FAIL(err, EFBIG,
                    "%s is a script of over %d MiB; give doctor the part that starts the program",
                    source->name, SCRIPT_LARGEST >> 20);
    struct walker w = {.script = script,
                       .pool = &script->pool,
                       .next_command = &script->commands,
                       .next_assignment = &script->assignments,
                       .next_job = &script->jobs};
    walk_script(&w, (struct arg){source->text, {0, source->length}}, NULL);
    if (script->pool.failed)
        return FAIL_NO_MEMORY(err);
    if (w.too_deep)
        return FAIL(err, E2BIG,
                    "%s nests more than %d deep; give doctor the part that starts the program",
                    source->name, SHELL_DEEPEST);
    if (walker_stopped(&w))
        return FAIL(err, E2BIG,
                    "%s is too much to follow (the limit is %d commands); give doctor the part "
                    "that starts the program",
                    source->name, SCRIPT_MOST_STEPS);
    note_libraries(script);
    return 0;
}

void script_free(struct script *script)
{
    pool_free(&script->pool);
}
