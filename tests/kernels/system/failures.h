// Kernels that fail. crates/e2e reads what is reported.
#pragma once
#include <cassert>
#include <csignal>
#include <cstdio>

#include "../harness/cases.h"

inline void print_outcome() { std::printf("synchronize: %s\n", hipGetErrorName(hipDeviceSynchronize())); }

__global__ void store_to_nowhere(u32* out) { out[threadIdx.x] = 1; }
__global__ void gather_from_nowhere(u32** pointers, u32* out) { out[threadIdx.x] = *pointers[threadIdx.x]; }
__global__ void check_thread_index(u32 limit) { assert(threadIdx.x < limit); }
__global__ void trap_in_one_block(u32 block) {
  if (blockIdx.x == block) __builtin_trap();
}

SCENARIO(assertions_that_hold) {
  check_thread_index<<<2, 64>>>(64);
  trap_in_one_block<<<2, 64>>>(2);
  EXPECT_EQ(hipDeviceSynchronize(), hipSuccess);
}

FAILURE(unmapped_store) {
  store_to_nowhere<<<1, 64>>>((u32*)0x1000);
  print_outcome();
}

FAILURE(null_gather) {
  u32** pointers;
  CHECK(hipMalloc(&pointers, 64 * sizeof *pointers));
  CHECK(hipMemset(pointers, 0, 64 * sizeof *pointers));
  gather_from_nowhere<<<1, 64>>>(pointers, (u32*)pointers);
  print_outcome();
}

// Test frameworks install handlers of their own after the runtime has started.
FAILURE(unmapped_store_under_a_foreign_handler) {
  trap_in_one_block<<<1, 1>>>(1);
  CHECK(hipDeviceSynchronize());
  std::signal(SIGSEGV, SIG_DFL);
  scenario_unmapped_store();
}

FAILURE(failed_assertion) {
  check_thread_index<<<1, 64>>>(63);
  print_outcome();
}

FAILURE(trap) {
  trap_in_one_block<<<4, 64>>>(2);
  print_outcome();
}
