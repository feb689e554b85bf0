/* A program on NVIDIA's CUDA runtime that chooses its GPU too late. */
#include <stdio.h>
#include <stdlib.h>

int cudaGetDeviceCount(int *count);

int main(void)
{
    int count;
    printf("%d\n", cudaGetDeviceCount(&count));
    return setenv("CUDA_VISIBLE_DEVICES", "1", 1);
}
