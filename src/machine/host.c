#include "machine/host.h"

#include "base/text.h"

#include <stdlib.h>
#include <unistd.h>

struct host_name host_name(void)
{
    struct host_name name = {""};
    const char *node = getenv("SLURMD_NODENAME");
    if (node && *node)
        copy_string(name.text, sizeof name.text, node);
    else
        gethostname(name.text, sizeof name.text - 1);
    return name;
}
