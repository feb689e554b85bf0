/* loader local|deep LIBRARY ARGUMENT...: runs a plug-in's main. */
#include <dlfcn.h>
#include <string.h>

int main(int argc, char **argv)
{
    void *plugin = dlopen(argv[2], RTLD_NOW | (strcmp(argv[1], "deep") ? 0 : RTLD_DEEPBIND));
    int (*run)(int, char **) = plugin ? (int (*)(int, char **))dlsym(plugin, "main") : NULL;
    return run ? run(argc - 2, argv + 2) : 99;
}
