#include "doctor/slurm_version.h"

#include "base/child.h"
#include "base/clock.h"
#include "base/scope.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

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
    /* Without a configuration, sbatch asks the DNS for one and fails before it reads its options.
     */
    static const char configuration[] = "ClusterName=none\nSlurmctldHost=localhost\n";
    AUTO_CLOSE int fd = memfd_create("slurm.conf", MFD_CLOEXEC);
    if (fd < 0 || write(fd, configuration, sizeof configuration - 1) < 0)
        return version = 0;
    char env[] = "env", setting[64], program[] = "sbatch", option[] = "--version";
    snprintf(setting, sizeof setting, "SLURM_CONF=/proc/%d/fd/%d", (int)getpid(), fd);
    AUTO_TEXT struct text output = {0};
    bool answered = child_output((char *[]){env, setting, program, option, NULL}, &output,
                                 2 * SECOND, NULL) == 0;
    const char *text = text_string(&output);
    version = answered ? slurm_version_parse(text + strcspn(text, "0123456789")) : 0;
    return version;
}
