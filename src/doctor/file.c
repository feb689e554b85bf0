#include "doctor/file.h"

#include "base/lines.h"
#include "doctor/rank.h"
#include "doctor/readers.h"

#include <string.h>

int doctor_file(int fd, const char *name, const struct doctor_options *options,
                struct findings *findings, struct error *err)
{
    __attribute__((cleanup(lines_free))) struct lines lines = lines_from(fd, 65536);
    AUTO_TEXT struct text text = {0};
    struct source source = {.name = name};
    struct line line;
    int got;
    while ((got = lines_next(&lines, &line)) > 0) {
        if (memchr(line.data, '\0', line.length))
            return FAIL(err, EINVAL, "%s is a binary file; give doctor a script or a log", name);
        text_add_bytes(&text, line.data, line.length);
        if (!line.partial)
            text_add_char(&text, '\n');
        if (line.ending == ENDING_CRLF && !source.first_crlf_line)
            source.first_crlf_line = lines.number;
    }
    if (got < 0)
        return FAIL(err, errno, "cannot read %s: %s", name, strerror(errno));
    if (text.failed)
        return FAIL_NO_MEMORY(err);
    source.text = text_string(&text);
    source.length = text.length;
    source.had_bom = lines.had_bom;
    size_t first = findings->count;
    findings->file = name;
    int result = doctor_source(kind_of(source.text), &source, options, findings, err);
    findings_rank(findings, first);
    return result;
}
