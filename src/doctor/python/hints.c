/* Comments and docstrings often say how a program is launched, and on what. */
#include "base/scope.h"
#include "doctor/mask_text.h"
#include "doctor/python/facts.h"

#include <ctype.h>
#include <string.h>

/* Further down, remarks are about the code beside them. */
enum { HEAD_OF_FILE = 3000 };

/* `word` is in lower case, as `text` is, and must start a word there. */
static const char *find_word(const char *text, const char *from, const char *word)
{
    for (const char *at = from; (at = strstr(at, word)); at++)
        if (at == text || !isalnum((unsigned char)at[-1]))
            return at;
    return NULL;
}

/* `words` are separated by "|". Returns what follows the first of them that is found. */
static const char *after_any(const char *text, const char *words)
{
    while (*words) {
        char word[40];
        size_t length = strcspn(words, "|");
        copy_string(word, length + 1, words);
        const char *found = find_word(text, text, word);
        if (found)
            return found + length;
        words += length + (words[length] == '|');
    }
    return NULL;
}

static int number_after(const char *text, const char *words)
{
    const char *at = after_any(text, words);
    if (!at)
        return 0;
    at += strspn(at, " =:");
    return strspn(at, "0123456789") < 6 ? (int)strtol(at, NULL, 10) : 0;
}

/* The next name of a card, such as 3090, a100 or titan. */
static const char *next_model(const char *text, const char *at, size_t *length)
{
    static const char *const models[] = {
        "titan", "k80",   "k40",   "p40",   "p100", "p400", "p620",  "v100",  "t4",   "t400",
        "t1000", "a10",   "a30",   "a40",   "a100", "l4",   "l40",   "l40s",  "h100", "h200",
        "a2000", "a4000", "a5000", "a6000", "710",  "730",  "1030",  "1050",  "1060", "1070",
        "1080",  "1650",  "1660",  "2060",  "2070", "2080", "3060",  "3070",  "3080", "3090",
        "4060",  "4070",  "4080",  "4090",  "5080", "5090", "p2000", "p4000", "k620", "t600"};
    for (; *at; at++) {
        bool after_brand =
            at - text >= 3 && (starts_with(at - 2, "tx") || starts_with(at - 2, "gt"));
        if (!isalnum((unsigned char)*at) ||
            (at > text && isalnum((unsigned char)at[-1]) && !after_brand))
            continue;
        for (size_t i = 0; i < COUNT_OF(models); i++) {
            *length = strlen(models[i]);
            if (*at == *models[i] && starts_with(at, models[i]) &&
                !isdigit((unsigned char)at[*length]))
                return at;
        }
    }
    return NULL;
}

static void read_cards(const char *text, struct hints *hints)
{
    size_t length, other_length;
    const char *first = next_model(text, text, &length);
    for (const char *at = first; at && (at = next_model(text, at + 1, &other_length));)
        hints->mixed_cards |= other_length != length || memcmp(at, first, length) != 0;
    hints->mixed_cards |=
        after_any(text, "mixed cards|mixed gpus|different gpus|display card") != 0;
    hints->identical_cards =
        !hints->mixed_cards && (first || after_any(text, "identical|same model|homogeneous|dgx"));
    hints->cites_smi = after_any(text, "nvidia-smi|nvtop|gpustat") != NULL;
    hints->by_bus = after_any(text, "cuda_device_order=pci_bus_id") != NULL;
    hints->driver = number_after(text, "driver version|driver r|driver");
    if (after_any(text, "single-gpu machine|single-gpu laptop|single-gpu workstation|"
                        "single-gpu box|has one gpu|has a single gpu|has only one gpu|"
                        "with one gpu only"))
        hints->gpus = 1;
}

static void read_launcher(const char *text, const char *code, struct hints *hints)
{
    bool torchrun = after_any(text, "torchrun|torch.distributed.run");
    bool other =
        after_any(text, "torch.distributed.launch|accelerate|deepspeed|horovodrun|export ");
    bool srun = after_any(text, "srun "), mpirun = after_any(text, "mpirun |mpiexec ");
    hints->in_slurm_job = srun || after_any(text, "sbatch|salloc|slurm") ||
                          strstr(code, "\"SLURM_") || strstr(code, "'SLURM_");
    hints->in_slurm_job &= !after_any(text, "no slurm|without slurm|outside slurm|not under slurm|"
                                            "no scheduler|exclusive");
    hints->ranks = number_after(text, "nproc_per_node|nproc-per-node|ntasks-per-node");
    hints->several_nodes = number_after(text, "nnodes|nodes") > 1 ||
                           after_any(text, "multi-node|multinode|two nodes|2 nodes|4 nodes");
    hints->ranks_are_bound =
        hints->ranks == 1 ||
        after_any(text, "gpus-per-task|gpu-bind|gpuset |virtual-local-rank|own gpu|one gpu each|"
                        "only one gpu|sees one|sees only|sees exactly|wrapper|on purpose|"
                        "deliberately|mps");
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
    read_cards(text, hints);
    read_launcher(text, source->text, hints);
    hints->spawns_by_default = after_any(text, "python 3.14|python3.14|macos|on windows");
    hints->caches_count = after_any(text, "pytorch 1.|pytorch 2.0|pytorch 2.1.|pytorch 2.2|"
                                          "pytorch 2.3|torch 1.|torch 2.0|torch 2.1.|torch 2.2|"
                                          "torch 2.3|torch==1.|torch==2.0|torch==2.2|torch==2.3");
    hints->launch_mask = launch_mask(source->text, remarks);
}
