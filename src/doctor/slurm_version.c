#include "doctor/slurm_version.h"

#include "base/child.h"
#include "base/clock.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

int slurm_version_parse(const char *text)
{
    char *end;
    if (!isdigit((unsigned char)*text))
        return 0;
    long major = strtol(text, &end, 10);
    if (major < 2 || major > 99 || *end != '.' || !isdigit((unsigned char)end[1]))
        return 0;
    long minor = strtol(end + 1, &end, 10);
    return minor <= 12 && strchr(".-\n", *end) ? (int)(major * 100 + minor) : 0;
}

int slurm_version_installed(void)
{
    static int version = -1;
    if (version >= 0)
        return version;
    char program[] = "sbatch", option[] = "--version";
    AUTO_TEXT struct text output = {0};
    bool answered = child_output((char *[]){program, option, NULL}, &output, 2 * SECOND, NULL) == 0;
    const char *text = text_string(&output);
    version = answered ? slurm_version_parse(text + strcspn(text, "0123456789")) : 0;
    return version;
}
