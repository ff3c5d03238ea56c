#pragma once
#include <hip/hip_runtime.h>

extern __device__ unsigned factor;
__device__ unsigned scaled(unsigned value);
__global__ void set_factor(unsigned value);
