#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

int library_load(const char *soname, const struct symbol *symbols, size_t count, void *functions,
                 struct error *err)
{
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return FAIL(err, ENOENT, "%s", dlerror());
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address && symbols[i].required)
            return FAIL(err, ENOSYS, "%s has no %s", soname, symbols[i].name);
        memcpy((char *)functions + symbols[i].offset, &address, sizeof address);
    }
    return 0;
}
