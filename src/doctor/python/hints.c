/* Comments and docstrings often say how a program is launched, and on what. */
#include "base/scope.h"
#include "doctor/mask_text.h"
#include "doctor/python/facts.h"

#include <ctype.h>
#include <string.h>

static void read_launcher(const char *text, const char *code, struct hints *hints)
{
    bool torchrun = after_any(text, "torchrun|torch.distributed.run");
    bool other =
        after_any(text, "torch.distributed.launch|accelerate|deepspeed|horovodrun|export ");
    bool srun = after_any(text, "srun "), mpirun = after_any(text, "mpirun |mpiexec ");
    if (srun || after_any(text, "sbatch|salloc|slurm") || strstr(code, "\"SLURM_") ||
        strstr(code, "'SLURM_"))
        hints->scheduler = "Slurm";
    else if (after_any(text, "qsub |pbs -|pbs job"))
        hints->scheduler = "PBS";
    else if (after_any(text, "bsub |lsf job"))
        hints->scheduler = "LSF";
    if (after_any(text,
                  "no slurm|without slurm|outside slurm|not under slurm|no scheduler|exclusive"))
        hints->scheduler = NULL;
    hints->ranks =
        number_after(text, "nproc_per_node|nproc-per-node|ntasks-per-node|num_processes");
    hints->several_nodes = number_after(text, "nnodes|nodes") > 1 ||
                           after_any(text, "multi-node|multinode|two nodes|2 nodes|4 nodes");
    hints->ranks_are_bound =
        hints->ranks == 1 ||
        after_any(text, "gpus-per-task|gpu-bind|gpuset |virtual-local-rank|own gpu|one gpu each|"
                        "only one gpu|sees one|sees only|sees exactly|wrapper|on purpose|"
                        "deliberately|mps");
    hints->slurm_binds = !torchrun && !other && hints->ranks != 1 &&
                         number_after(text, "gpus-per-task") == 1 &&
                         !after_any(text, "gpu-bind=none|gpu-bind none|ntasks=1 |not ");
    if (other || torchrun + srun + mpirun != 1 || hints->ranks_are_bound)
        return;
    if (torchrun && !strstr(code, "\"LOCAL_RANK") && !strstr(code, "'LOCAL_RANK"))
        hints->deaf_to = "torchrun";
    if (srun && !strstr(code, "SLURM_LOCALID") && !strstr(code, "SLURM_PROCID"))
        hints->deaf_to = "srun";
    if (mpirun && !strstr(code, "OMPI_") && !strstr(code, "MPI_LOCAL") && !strstr(code, "MV2_"))
        hints->deaf_to = "mpirun";
}

/* Only where the remarks show one way to launch. */
static struct span launch_mask(const char *code, const struct remark *remarks)
{
    static const char prefix[] = MASK_VARIABLE "=";
    struct span mask = {0};
    for (int seen = 0; remarks; remarks = remarks->next) {
        const char *at = code + remarks->span.start, *end = code + remarks->span.end;
        while ((at = memmem(at, (size_t)(end - at), prefix, sizeof prefix - 1))) {
            at += sizeof prefix - 1;
            size_t length = strspn(at, "0123456789,");
            if (seen++)
                return (struct span){0};
            if (length && length < 64 &&
                (starts_with(at + length, " python") || starts_with(at + length, " torchrun")))
                mask = (struct span){(uint32_t)(at - code), (uint32_t)(at + length - code)};
        }
    }
    return mask;
}

void read_hints(struct arena *arena, const struct source *source, const struct remark *remarks,
                struct hints *hints)
{
    size_t length = 0;
    for (const struct remark *remark = remarks; remark; remark = remark->next)
        length += remark->span.end - remark->span.start + 1;
    char *text = arena_take(arena, length + 1), *to = text;
    for (const struct remark *remark = remarks; remark; remark = remark->next) {
        for (size_t i = remark->span.start; i < remark->span.end && i < HEAD_OF_FILE; i++)
            *to++ = (char)tolower((unsigned char)source->text[i]);
        *to++ = '\n';
    }
    read_machine_hints(text, &hints->machine);
    read_launcher(text, source->text, hints);
    hints->spawns_by_default = after_any(text, "python 3.14|python3.14|macos|on windows");
    hints->caches_count = after_any(text, "pytorch 1.|pytorch 2.0|pytorch 2.1.|pytorch 2.2|"
                                          "pytorch 2.3|torch 1.|torch 2.0|torch 2.1.|torch 2.2|"
                                          "torch 2.3|torch==1.|torch==2.0|torch==2.2|torch==2.3");
    hints->forks_after_import =
        (after_any(text, "preload|uwsgi") || strstr(source->text, "Celery(")) &&
        !after_any(text,
                   "lazy-apps|solo|threads|gevent|eventlet|without|no --preload|not |ld_preload") &&
        !strstr(source->text, "solo");
    hints->launch_mask = launch_mask(source->text, remarks);
}
