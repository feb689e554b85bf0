/* A plug-in that prints what the functions that the shim replaces answer in awkward cases. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int only_in_this_plugin;

static void look_up(const char *label, void *handle, const char *name)
{
    void *address = dlsym(handle, name);
    const char *error = dlerror();
    printf("%s %s: %s, %s\n", label, name, address ? "found" : "absent", error ? "error" : "quiet");
}

static void look_for_driver(const char *label)
{
    puts(label);
    look_up("default", RTLD_DEFAULT, "cuInit");
    look_up("program", dlopen(NULL, RTLD_NOW), "cuInit");
    look_up("libc", dlopen("libc.so.6", RTLD_NOW), "cuInit");
}

int main(void)
{
    look_up("default", RTLD_DEFAULT, "only_in_this_plugin");
    look_up("next", RTLD_NEXT, "only_in_this_plugin");
    look_up("next", RTLD_NEXT, "main");
    look_up("next", RTLD_NEXT, "puts");
    look_for_driver("no driver");
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    look_up("driver", driver, "cuMemCreate");
    void *first = dlsym(driver, "cuInit");
    printf("stable: %d\n", first == dlsym(driver, "cuInit"));
    look_for_driver("local driver");
    dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
    look_for_driver("global driver");

    errno = EDOM;
    int result = setenv("CUDA_VISIBLE_DEVICES", "3", 1);
    printf("setenv: %d, %s, %s\n", result, strerror(errno), getenv("CUDA_VISIBLE_DEVICES"));
    result = setenv("", "3", 1);
    printf("setenv: %d, %s\n", result, strerror(errno));
    return 0;
}
