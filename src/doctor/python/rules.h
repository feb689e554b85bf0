/* The rules on a Python program's facts, and what their findings share. */
#pragma once

#include "base/units.h"
#include "doctor/python/facts.h"

extern const struct rule python_mask_rules[], python_device_rules[];

#define FOR_FACTS(fact, facts, wanted)                                                             \
    for (const struct fact *(fact) = (facts)->first; (fact); (fact) = (fact)->next)                \
        if ((fact)->kind == (wanted))

/* Is there room for the running rule to report `at`? It says nothing twice, and stops at ten. */
bool is_news(const struct python_facts *facts, const struct findings *findings, struct span at);
/* Makes `at` the evidence. */
void point_at(const struct python_facts *facts, struct finding *finding, struct span at);
/* Adds a line to the evidence: "line 7 <says>: <its code>". */
void point_also(const struct python_facts *facts, struct finding *finding, struct span at,
                const char *says);
/* "line 7", or "cell 2, line 7". */
struct label place_of(const struct python_facts *facts, struct span at);

bool sets_mask(const struct fact *fact);
/* A late setting is right if it is for the process that starts next. */
bool is_for_a_child(const struct fact *write);
/* The mask as a literal for a fix: "0" where it is not known or not sound. */
const char *mask_for_fix(const struct value *value);
/* Adds a line that can be pasted: `prefix`, then the command that runs this file. */
void add_launch(const struct python_facts *facts, struct finding *finding, const char *prefix);
