#include "doctor/source.h"

#include <string.h>

size_t source_line(const struct source *source, size_t at)
{
    size_t line = source->line_offset + 1;
    const char *end = source->text + (at < source->length ? at : source->length);
    for (const char *p = source->text; (p = memchr(p, '\n', (size_t)(end - p))); p++)
        line++;
    return line;
}

void source_quote(const struct source *source, struct finding *finding, size_t start, size_t length)
{
    if (start > source->length)
        start = source->length;
    const char *before = memrchr(source->text, '\n', start);
    const char *line = before ? before + 1 : source->text;
    finding_quote(finding, source_line(source, start), line, strcspn(line, "\n"),
                  (size_t)(source->text + start - line), length);
}
