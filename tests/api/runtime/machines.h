// Cases that print what a particular machine does, for the test that chose the machine to judge. They run only when named.
#pragma once
#include "common.h"

// Sets the mask itself, as launchers do: after the program's code has been registered, and before the first call.
FAILURE(show_devices) {
  if (const char* mask = std::getenv("API_LATE_MASK")) setenv("HIP_VISIBLE_DEVICES", mask, 1);
  int count = -1, access = -1;
  int status = hipGetDeviceCount(&count);
  std::printf("status %d, devices [", status);
  for (int device = 0; device < count; device++) std::printf("%s%s", device ? " " : "", ask(hipGetDeviceProperties, device).gcnArchName);
  status = hipDeviceGetP2PAttribute(&access, hipDevP2PAttrAccessSupported, 0, 1);
  std::printf("], peer status %d, access %d\n", status, access);
}

FAILURE(show_launches) {
  for (int device = 0; device < ask(hipGetDeviceCount); device++) {
    CHECK(hipSetDevice(device));
    DeviceArray<int> value(1);
    add<<<1, 1>>>(value.data, 7);
    int status = hipGetLastError();
    std::printf("device %d: status %d, value %d\n", device, status, value.read()[0]);
  }
}

// Right only where a wave has 64 lanes.
__global__ void sum_assuming_64_lanes(int* out) {
  int sum = threadIdx.x;
  for (int distance = 1; distance < 64; distance *= 2) sum += __shfl_xor(sum, distance);
  if (threadIdx.x == 0) *out = sum;
}

FAILURE(show_wave_size) {
  DeviceArray<int> sum(1);
  sum_assuming_64_lanes<<<1, 64>>>(sum.data);
  std::printf("warpSize %d, sum %d\n", ask(hipGetDeviceProperties, 0).warpSize, sum.read()[0]);
}

FAILURE(show_pageable_access) {
  std::vector<int> plain(64, 1);
  if (ask(hipGetDeviceProperties, 0).pageableMemoryAccess) add<<<1, 64>>>(plain.data(), 1);
  CHECK(hipDeviceSynchronize());
  int status = hipMemcpy(&plain[0], &plain[1], 4, hipMemcpyDeviceToHost);
  (void)hipGetLastError();
  std::printf("%s gives %d, copy status %d\n", ask(hipGetDeviceProperties, 0).gcnArchName, plain[63], status);
}
