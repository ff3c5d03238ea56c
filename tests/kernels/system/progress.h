// Waves, blocks and kernels that wait for each other. Each of these hangs if a waiter is never set aside.
#pragma once
#include <hip/hip_cooperative_groups.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "../harness/cases.h"

template <int Scope = __HIP_MEMORY_SCOPE_AGENT, typename T> __device__ T acquire(T* flag) {
  return __hip_atomic_load(flag, __ATOMIC_ACQUIRE, Scope);
}
template <int Scope = __HIP_MEMORY_SCOPE_AGENT, typename T> __device__ void release(T* flag, T value) {
  __hip_atomic_store(flag, value, __ATOMIC_RELEASE, Scope);
}

// The waves go in reverse order, each after the one behind it.
__global__ void relay_in_shared(u32* order) {
  __shared__ u32 turn;
  if (threadIdx.x == 0) turn = 0;
  __syncthreads();
  if (threadIdx.x % 64) return;
  u32 mine = (blockDim.x - 1 - threadIdx.x) / 64;
  while (acquire<__HIP_MEMORY_SCOPE_WORKGROUP>(&turn) != mine) {
  }
  order[blockIdx.x * 4 + mine] = threadIdx.x;
  release<__HIP_MEMORY_SCOPE_WORKGROUP>(&turn, mine + 1);
}

SCENARIO(spin_on_a_later_wave) {
  DeviceArray<u32> order(12);
  relay_in_shared<<<3, 256>>>(order.data);
  std::vector<u32> got = order.read();
  for (u32 i = 0; i < 12; i++) EXPECT_EQ(got[i], 192 - i % 4 * 64);
}

__global__ void wait_for_the_next_now_and_then(u32* runs) {
  if (blockIdx.x % 512 == 0)
    while (acquire(&runs[blockIdx.x + 1]) == 0) __builtin_amdgcn_s_sleep(1);
  __hip_atomic_fetch_add(&runs[blockIdx.x], 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}

SCENARIO(spin_and_each_block_still_runs_once) {
  DeviceArray<u32> runs(16384);
  wait_for_the_next_now_and_then<<<runs.size, 1>>>(runs.data);
  std::vector<u32> got = runs.read();
  EXPECT_EQ(size_t(std::count(got.begin(), got.end(), 1)), runs.size);
}

__global__ void wait_on_volatile(volatile u32* flag, u32* seen) {
  if (threadIdx.x == 127) *flag = 42;
  if (threadIdx.x >= 32) return;
  while (*flag == 0) {
  }
  seen[threadIdx.x] = *flag;
}

SCENARIO(spin_on_a_volatile) {
  DeviceArray<u32> flag(1), seen(32);
  wait_on_volatile<<<1, 128>>>(flag.data, seen.data);
  for (u32 value : seen.read()) EXPECT_EQ(value, 42);
}

template <bool Sleep> __global__ void relay_across_blocks(u32* turn, u32* digits) {
  u32 mine = gridDim.x - 1 - blockIdx.x;
  if (threadIdx.x == 0) {
    while (acquire(turn) != mine)
      if (Sleep) __builtin_amdgcn_s_sleep(1);
    *digits = *digits * 10 + blockIdx.x + 1;
  }
  __syncthreads();
  if (threadIdx.x == 0) release(turn, mine + 1);
}

SCENARIO(spin_on_a_later_block) {
  for (auto kernel : {relay_across_blocks<false>, relay_across_blocks<true>}) {
    DeviceArray<u32> turn(1), digits(1);
    kernel<<<8, 128>>>(turn.data, digits.data);
    EXPECT_EQ(digits.read()[0], 87654321);
  }
}

// The polling loop holds a barrier, as a split-K product's semaphore does, so no wave's turn is long.
__global__ void relay_through_barriers(u32* turn) {
  u32 mine = gridDim.x - 1 - blockIdx.x, seen = ~0u;
  while (__syncthreads_and(seen != mine))
    if (threadIdx.x == 0) seen = acquire(turn);
  if (threadIdx.x == 0) release(turn, mine + 1);
}

SCENARIO(spin_through_a_barrier) {
  DeviceArray<u32> turn(1);
  relay_through_barriers<<<24, 128>>>(turn.data);
  EXPECT_EQ(turn.read()[0], 24);
}

// The scalar unit's cache is emptied before each look.
__global__ void relay_by_scalar_loads(u32* turn) {
  u32 mine = gridDim.x - 1 - blockIdx.x, seen;
  do {
#if defined(__GFX12__) || defined(__GFX11__)
    asm volatile("s_dcache_inv\n s_load_b32 %0, %1, 0\n s_waitcnt 0" : "=s"(seen) : "s"(turn) : "memory");
#elif defined(__HIP_DEVICE_COMPILE__)
    asm volatile("s_dcache_inv\n s_load_dword %0, %1, 0\n s_waitcnt 0" : "=s"(seen) : "s"(turn) : "memory");
#endif
  } while (seen != mine);
  release(turn, mine + 1);
}

SCENARIO(spin_by_scalar_loads) {
  DeviceArray<u32> turn(1);
  relay_by_scalar_loads<<<24, 1>>>(turn.data);
  EXPECT_EQ(turn.read()[0], 24);
}

// Each block waits a twentieth of a second, and notes when it began.
__global__ void wait_together(u64* starts, u64 ticks) {
  u64 start = starts[blockIdx.x] = wall_clock64();
  while (wall_clock64() - start < ticks) {
  }
}

// If blocks waited one after another, no more would be waiting at once than there are cores.
SCENARIO(spin_on_the_clock_together) {
  int per_millisecond;
  CHECK(hipDeviceGetAttribute(&per_millisecond, hipDeviceAttributeWallClockRate, 0));
  DeviceArray<u64> starts(64);
  wait_together<<<64, 1>>>(starts.data, 50 * u64(per_millisecond));
  std::vector<u64> got = starts.read();
  std::sort(got.begin(), got.end());
  size_t most_at_once = 0;
  for (size_t first = 0, last = 0; last < got.size(); last++) {
    while (got[last] - got[first] >= 50 * u64(per_millisecond)) first++;
    most_at_once = std::max(most_at_once, last - first + 1);
  }
  EXPECT_EQ(most_at_once > std::min(size_t(sysconf(_SC_NPROCESSORS_ONLN)), size_t(8)), true);
}

// One lane of each wave competes: lanes of one wave cannot wait for each other.
__global__ void count_under_lock(u32* lock, u32* counter) {
  if (threadIdx.x % 64) return;
  for (int turn = 0; turn < 5; turn++) {
    while (atomicCAS(lock, 0u, 1u) != 0) {
    }
    __threadfence();
    u32 value = *(volatile u32*)counter;
    __builtin_amdgcn_s_sleep(1);
    *(volatile u32*)counter = value + 1;
    __threadfence();
    atomicExch(lock, 0u);
  }
}

SCENARIO(spin_lock) {
  DeviceArray<u32> lock(1), counter(1);
  count_under_lock<<<20, 256>>>(lock.data, counter.data);
  EXPECT_EQ(counter.read()[0], 20 * 4 * 5);
}

// A single-pass scan. A block's status holds its own sum or, later, the sum of everything up to it.
__global__ void look_back(u64* status, u32* sums) {
  constexpr u64 kOwn = 1ull << 32, kInclusive = 2ull << 32;
  __shared__ u32 own, before;
  if (threadIdx.x == 0) own = 0;
  __syncthreads();
  atomicAdd(&own, blockIdx.x * blockDim.x + threadIdx.x);
  __syncthreads();
  if (threadIdx.x == 0) {
    release(status + blockIdx.x, kOwn | own);
    u32 sum = 0;
    for (int block = int(blockIdx.x) - 1; block >= 0; block--) {
      u64 seen;
      while ((seen = acquire(status + block)) == 0) {
      }
      sum += u32(seen);
      if (seen & kInclusive) break;
    }
    release(status + blockIdx.x, kInclusive | (sum + own));
    before = sum;
  }
  __syncthreads();
  if (threadIdx.x == blockDim.x - 1) sums[blockIdx.x] = before;
}

SCENARIO(look_back_scan) {
  DeviceArray<u64> status(500);
  DeviceArray<u32> sums(500);
  look_back<<<500, 128>>>(status.data, sums.data);
  std::vector<u32> got = sums.read();
  for (u64 block = 0; block < 500; block++) EXPECT_EQ(got[block], block * 128 * (block * 128 - 1) / 2);
}

__global__ void rotate_with_grid_sync(u32* values, u32 turns) {
  cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  u32 id = grid.thread_rank(), value = id;
  for (u32 turn = 0; turn < turns; turn++) {
    values[id] = value;
    grid.sync();
    value = values[(id + 150) % grid.size()] + 1;
    grid.sync();
  }
  values[id] = value;
}

SCENARIO(grid_sync) {
  u32 turns = 3;
  DeviceArray<u32> values(6 * 128);
  void* arguments[] = {&values.data, &turns};
  CHECK(hipLaunchCooperativeKernel((void*)rotate_with_grid_sync, 6, 128, arguments, 0, nullptr));
  std::vector<u32> got = values.read();
  for (u32 id = 0; id < got.size(); id++) EXPECT_EQ(got[id], (id + 150 * turns) % got.size() + turns);
}

__global__ void count_between_grid_syncs(u32* sum, u32* wrong) {
  for (u32 step = 1; step <= 3; step++) {
    if (threadIdx.x == 0) atomicAdd(sum, 1);
    cooperative_groups::this_grid().sync();
    if (acquire(sum) != step * gridDim.x) *wrong = 1;
    cooperative_groups::this_grid().sync();
  }
}

SCENARIO(grid_sync_of_many_blocks) {
  DeviceArray<u32> sum(1), wrong(1);
  void* arguments[] = {&sum.data, &wrong.data};
  CHECK(hipLaunchCooperativeKernel((void*)count_between_grid_syncs, 200, 64, arguments, 0, nullptr));
  EXPECT_EQ(sum.read()[0], 600);
  EXPECT_EQ(wrong.read()[0], 0);
}

__global__ void take_turns(u32* ball, u32 parity, u32 turns) {
  for (u32 turn = parity; turn < turns; turn += 2) {
    while (acquire<__HIP_MEMORY_SCOPE_SYSTEM>(ball) != turn) {
    }
    release<__HIP_MEMORY_SCOPE_SYSTEM>(ball, turn + 1);
  }
}

SCENARIO(spin_on_another_stream) {
  DeviceArray<u32> ball(1);
  CHECK(hipDeviceSynchronize());
  hipStream_t streams[2];
  for (hipStream_t& stream : streams) CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  take_turns<<<1, 1, 0, streams[0]>>>(ball.data, 1, 10);
  take_turns<<<1, 1, 0, streams[1]>>>(ball.data, 0, 10);
  EXPECT_EQ(ball.read()[0], 10);
  for (hipStream_t stream : streams) CHECK(hipStreamDestroy(stream));
}

SCENARIO(spin_on_the_host) {
  u32* ball;
  CHECK(hipHostMalloc(&ball, sizeof *ball, hipHostMallocCoherent));
  *ball = 0;
  take_turns<<<1, 1>>>(ball, 1, 6);
  CHECK(hipGetLastError());
  EXPECT_EQ(hipStreamQuery(nullptr), hipErrorNotReady);
  for (u32 turn = 0; turn < 6; turn += 2) {
    while (__atomic_load_n(ball, __ATOMIC_ACQUIRE) != turn) sched_yield();
    __atomic_store_n(ball, turn + 1, __ATOMIC_RELEASE);
  }
  CHECK(hipDeviceSynchronize());
  EXPECT_EQ(*ball, 6);
  CHECK(hipHostFree(ball));
  (void)hipGetLastError();
}

__global__ void wait_for_the_clock(u32* done) {
  for (u64 start = wall_clock64(); wall_clock64() - start < 1000;) {
  }
  for (u64 start = clock64(); (clock64() - start & 0xfffff) < 1000;) {
  }
  *done = 1;
}

SCENARIO(clocks_advance) {
  DeviceArray<u32> done(1);
  wait_for_the_clock<<<1, 1>>>(done.data);
  EXPECT_EQ(done.read()[0], 1);
}

// The cycles are read between two readings of the wall clock, and those between two of the cycles.
__global__ void compare_the_clocks(u64* spans) {
#ifdef __GFX9__
  u64 outer = clock64(), start = wall_clock64(), inner = clock64();
  while (wall_clock64() - start < 10000) {
  }
  spans[0] = clock64() - inner;
  spans[1] = wall_clock64() - start;
  spans[2] = clock64() - outer;
#endif
}

// On later chips clock64() may wrap within a millisecond.
SCENARIO(cycles_pass_at_the_clock_rate) {
  DeviceArray<u64> spans(3);
  compare_the_clocks<<<1, 1>>>(spans.data);
  int cycle_rate = 0, wall_rate = 0;
  CHECK(hipDeviceGetAttribute(&cycle_rate, hipDeviceAttributeClockRate, 0));
  CHECK(hipDeviceGetAttribute(&wall_rate, hipDeviceAttributeWallClockRate, 0));
  auto read = spans.read();
  double cycles = double(read[1]) * cycle_rate / wall_rate;
  EXPECT_EQ(read[0] <= cycles * 1.001 && cycles <= read[2] * 1.001, true);
}

// Thread 0 reuses the word without a second barrier, as rocPRIM's adjacent_find does. On a GPU its atomic takes
// far longer than the other waves need to read the word.
__global__ void reuse_broadcast_word(u32* seen, u32* tickets) {
  __shared__ volatile u32 word;
  for (u32 round = 0; round < 3; round++) {
    if (threadIdx.x == 0) word = round + 1;
    __syncthreads();
    seen[threadIdx.x] += word;
    if (threadIdx.x == 0) word = 1000 + atomicAdd(tickets, 1);
    __syncthreads();
  }
}

// It is a race all the same, so it runs only when named.
FAILURE(leader_reuses_a_broadcast_word) {
  DeviceArray<u32> seen(256), tickets(1);
  reuse_broadcast_word<<<1, 256>>>(seen.data, tickets.data);
  for (u32 sum : seen.read()) EXPECT_EQ(sum, 6);
}

// rocPRIM's scans pass a flag and a sum in one such word, and rely on its being stored whole.
template <typename Word> __global__ void watch_wide_words(volatile Word* words, u32* torn) {
  constexpr int kParts = sizeof(Word) / 4;
  volatile Word& word = words[threadIdx.x * threadIdx.x];
  for (u32 round = 0; round < 20000; round++) {
    if (blockIdx.x == 0) {
      word = Word(round);
    } else {
      Word seen = word;
      if (seen[0] != seen[kParts - 1]) *torn = 1;
    }
  }
}

SCENARIO(wide_words_are_never_torn) {
  typedef u32 Pair __attribute__((ext_vector_type(2)));
  typedef u32 Quad __attribute__((ext_vector_type(4)));
  DeviceArray<u32> words(64), torn(1);
  CHECK(hipMemset(torn.data, 0, 4));
  CHECK(hipMemset(words.data, 0, 256));
  watch_wide_words<<<2, 3>>>((Quad*)words.data, torn.data);
  CHECK(hipMemset(words.data, 0, 256));
  watch_wide_words<<<2, 3>>>((Pair*)words.data, torn.data);
  EXPECT_EQ(torn.read()[0], 0u);
}
