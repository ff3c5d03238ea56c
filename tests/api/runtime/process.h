// What happens at the edges of a process's life.
#pragma once
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

SCENARIO(process_forked_after_use_gets_an_error) {
  DeviceArray<int> value(1);
  Gate gate(nullptr);
  std::fflush(stdout);
  if (fork() == 0) std::exit(hipDeviceSynchronize());
  int status;
  wait(&status);
  EXPECT(WIFEXITED(status) && WEXITSTATUS(status) == hipErrorNotInitialized);
  gate.open();
}

// Its destructor runs after those of the main thread's locals.
struct UsedAtExit {
  int* value = nullptr;

  ~UsedAtExit() {
    add<<<1, 1, 0, hipStreamPerThread>>>(value, 4);
    std::printf("at exit: %d\n", fetch(value));
    CHECK(hipFree(value));
  }
};

FAILURE(process_uses_hip_in_static_destructors) {
  static UsedAtExit used;
  CHECK(hipMalloc(&used.value, 4));
  CHECK(hipMemset(used.value, 0, 4));
  add<<<1, 1, 0, hipStreamPerThread>>>(used.value, 3);
}

FAILURE(process_keeps_a_kernels_fault_until_reset) {
  add<<<1, 1>>>(nullptr, 1);
  void* memory;
  REFUSED(hipDeviceSynchronize(), hipErrorIllegalAddress);
  REFUSED(hipMalloc(&memory, 4), hipErrorIllegalAddress);
  REFUSED(hipGetLastError(), hipErrorIllegalAddress);
  CHECK(hipDeviceReset());
  DeviceArray<int> value(1);
  add<<<1, 1>>>(value.data, 1);
  EXPECT_EQ(value.read()[0], 1);
}
