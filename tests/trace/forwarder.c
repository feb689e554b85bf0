/* Stands in for the driver at link time and loads it on first use, as TensorFlow's stubs do. */
#include <dlfcn.h>

int cuInit(unsigned flags);

int cuInit(unsigned flags)
{
    int (*real)(unsigned) = (int (*)(unsigned))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");
    return real(flags);
}

int main(void)
{
    return cuInit(0);
}
