#include "doctor/remarks.h"

#include "base/scope.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { FIRST_DRIVER_WITH_SLICES = 570 };

/* `word` is in lower case, as `text` is, and must start a word there. */
static const char *find_word(const char *text, const char *from, const char *word)
{
    for (const char *at = from; (at = strstr(at, word)); at++)
        if (at == text || !isalnum((unsigned char)at[-1]))
            return at;
    return NULL;
}

const char *after_any(const char *text, const char *words)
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

int number_after(const char *text, const char *words)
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

void read_machine_hints(const char *text, struct machine_hints *hints)
{
    size_t length, other_length;
    const char *first = next_model(text, text, &length);
    for (const char *at = first; at && (at = next_model(text, at + 1, &other_length));)
        hints->mixed_cards |= other_length != length || memcmp(at, first, length) != 0;
    hints->mixed_cards |=
        after_any(text, "mixed cards|mixed gpus|different gpus|display card") != 0;
    hints->identical_cards =
        !hints->mixed_cards && (first || after_any(text, "identical|same model|homogeneous|dgx"));
    hints->cites_smi = after_any(text, "nvidia-smi|nvtop|gpustat|gpu 0|gpu 1|gpu0|gpu1") != NULL;
    hints->exclusive =
        after_any(
            text,
            "exclusive_process|exclusive process|exclusive-process|exclusive mode|exclusive compute|exclusive-mode") &&
        !after_any(text, "mps");
    hints->by_bus = after_any(text, "cuda_device_order=pci_bus_id") != NULL;
    hints->lists_slices =
        number_after(text, "driver version|driver r|driver") >= FIRST_DRIVER_WITH_SLICES;
    if (after_any(text, "single-gpu machine|single-gpu laptop|single-gpu workstation|"
                        "single-gpu box|has one gpu|has a single gpu|has only one gpu|"
                        "with one gpu only"))
        hints->gpus = 1;
}
