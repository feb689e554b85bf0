/* What a file's comments say about the machine that it is for. `text` is theirs, in lower case. */
#pragma once

#include <stdbool.h>

/* Further down, remarks are about the code beside them. */
enum { HEAD_OF_FILE = 3000 };

struct machine_hints {
    bool mixed_cards, identical_cards, cites_smi, by_bus;
    bool exclusive;    /* the compute mode */
    bool lists_slices; /* its driver shows one process several MIG slices */
    int gpus;          /* 0 if not said */
};

void read_machine_hints(const char *text, struct machine_hints *hints);

/* `words` are separated by "|". Returns what follows the first of them that is found. */
const char *after_any(const char *text, const char *words);
/* 0 if there is none. */
int number_after(const char *text, const char *words);
