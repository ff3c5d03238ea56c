// Device, constant and managed variables.
#pragma once
#include <cfenv>

#include "../harness/cases.h"

__device__ u32 initialised[4] = {10, 20, 30, 40};
__device__ u32 zeroed[1000];
__device__ u32* pointing = &initialised[2];
__constant__ f32 coefficients[64];
__managed__ u32 managed_counter = 5;

__global__ void use_variables(u32* out) {
  u32 i = threadIdx.x;
  out[i] = initialised[i % 4] + *pointing + zeroed[i * 15] + u32(coefficients[i] * coefficients[3]);
  zeroed[i * 15] = i + 1;
}

SCENARIO(device_and_constant_variables) {
  f32 values[64];
  for (u32 i = 0; i < 64; i++) values[i] = i;
  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(coefficients), values, sizeof values));
  DeviceArray<u32> out(64);
  use_variables<<<1, 64>>>(out.data);
  std::vector<u32> got = out.read(), written(1000);
  CHECK(hipMemcpyFromSymbol(written.data(), HIP_SYMBOL(zeroed), sizeof zeroed));
  for (u32 i = 0; i < 64; i++) EXPECT_EQ(got[i], 10 * (i % 4 + 1) + 30 + 3 * i);
  for (u32 i = 0; i < 1000; i++) EXPECT_EQ(written[i], i % 15 == 0 && i < 64 * 15 ? i / 15 + 1 : 0);
}

__device__ u32 doubled(u32 value) { return 2 * value; }
__device__ u32 squared(u32 value) { return value * value; }
__device__ u32 (*operations[2])(u32) = {doubled, squared};

__global__ void call_from_table(u32* out) { out[threadIdx.x] = operations[threadIdx.x % 2](threadIdx.x); }

SCENARIO(function_pointers_in_a_variable) {
  DeviceArray<u32> out(70);
  call_from_table<<<1, 70>>>(out.data);
  std::vector<u32> got = out.read();
  for (u32 i = 0; i < 70; i++) EXPECT_EQ(got[i], i % 2 ? i * i : 2 * i);
}

__global__ void count_in_managed() { atomicAdd(&managed_counter, 1u); }

SCENARIO(managed_variable) {
  EXPECT_EQ(u32(managed_counter), 5);
  managed_counter += 100;
  count_in_managed<<<2, 70>>>();
  CHECK(hipDeviceSynchronize());
  EXPECT_EQ(u32(managed_counter), 245);
}

__global__ void add_tiny(f32* out, f32 one, f32 tiny) { *out = one + tiny; }

SCENARIO(host_rounding_mode_stays_on_the_host) {
  std::fesetround(FE_UPWARD);
  {
    DeviceArray<f32> out(1);
    add_tiny<<<1, 1>>>(out.data, 1, 0x1p-30f);
    EXPECT_EQ(out.read()[0], 1);
  }
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
}
