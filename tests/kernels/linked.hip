// Device code that is linked across source files. Build with -fgpu-rdc, together with linked/library.hip.
#include "harness/cases.h"
#include "linked/library.h"

__global__ void call_the_library(u32* out) { out[threadIdx.x] = scaled(threadIdx.x) + factor; }

SCENARIO(call_and_variable_from_another_file) {
  DeviceArray<u32> out(70);
  set_factor<<<1, 1>>>(7);
  call_the_library<<<1, 70>>>(out.data);
  std::vector<u32> got = out.read();
  for (u32 i = 0; i < 70; i++) EXPECT_EQ(got[i], 7 * i + 7);
}
