#include "doctor/findings.h"

#include "base/array.h"

#include <stdlib.h>

void rules_apply(const struct rule *rules, const void *facts, struct findings *findings)
{
    for (findings->rule = rules; findings->rule->id; findings->rule++)
        findings->rule->check(facts, findings);
    findings->rule = NULL;
}

static void finding_free(struct finding *finding)
{
    text_free(&finding->message);
    text_free(&finding->evidence);
    text_free(&finding->fix);
}

struct finding *finding_add(struct findings *findings, const char *format, ...)
{
    struct finding *finding = ARRAY_PUSH(findings->items, findings->count);
    if (!finding) {
        findings->failed = true;
        finding = &findings->spare;
        finding_free(finding);
    }
    finding->rule = findings->rule;
    finding->id = findings->rule->id;
    finding->severity = findings->rule->severity;
    finding->file = findings->file;
    va_list args;
    va_start(args, format);
    text_vprintf(&finding->message, format, args);
    va_end(args);
    return finding;
}

void finding_quote(struct finding *finding, size_t line, const char *source, size_t source_length,
                   size_t start, size_t length)
{
    finding->line = line;
    finding->caret_start = start;
    finding->caret_length = length;
    text_add_bytes(&finding->evidence, source, source_length);
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        finding_free(&findings->items[i]);
    finding_free(&findings->spare);
    free(findings->items);
    *findings = (struct findings){0};
}
