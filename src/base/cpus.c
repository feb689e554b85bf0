#include "base/cpus.h"

#include "base/files.h"

#include <ctype.h>
#include <stdlib.h>

bool cpus_parse(const char *list, cpu_set_t *cpus)
{
    CPU_ZERO(cpus);
    while (isdigit((unsigned char)*list)) {
        char *end;
        unsigned long first = strtoul(list, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, cpus);
        list = end + (*end == ',');
    }
    return CPU_COUNT(cpus) > 0;
}

bool cpus_read(const char *path, cpu_set_t *cpus)
{
    char list[4096];
    read_small_file(path, list, sizeof list);
    return cpus_parse(list, cpus);
}

void text_add_cpus(struct text *text, const cpu_set_t *cpus)
{
    const char *separator = "";
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        int first = cpu;
        while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, cpus))
            cpu++;
        text_printf(text, "%s%d", separator, first);
        if (cpu > first)
            text_printf(text, "-%d", cpu);
        separator = ",";
    }
}
