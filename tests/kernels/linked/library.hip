#include "library.h"

__device__ unsigned factor = 3;
__device__ __attribute__((noinline)) unsigned scaled(unsigned value) { return value * factor; }
__global__ void set_factor(unsigned value) { factor = value; }
