// Atomics. Each contended cell sees operations that commute, so their order cannot show.
#pragma once
#include "../harness/cases.h"

template <typename T> INLINE T wide_random(Thread& t) { return t.input<T>()[t.id + 3000]; }

template <typename T> INLINE void contended(Thread& t, T* cells) {
  T value = wide_random<T>(t);
  using U = std::make_unsigned_t<T>;
  T* cell = cells + t.random() % 7;
  atomicAdd((U*)cell, U(value));
  atomicMin(cell + 8, value);
  atomicMax(cell + 16, value);
  atomicAnd((U*)cell + 24, U(~(U(1) << (t.random(1) % 8 * 5 % 32))));
  atomicOr((U*)cell + 32, U(U(1) << t.random(1) % 11));
  atomicXor((U*)cell + 40, U(value));
  // One address for the whole wave, which the compiler turns into a cross-lane sum and a single atomic.
  atomicAdd((U*)cells + 48, U(value));
  if (value & 1) atomicAdd((U*)cells + 49, U(1));
  if (value & 2) atomicMax(cells + 50, value);
}

// A cell for each thread, so that what is returned is fixed too.
template <typename T> INLINE void returning(Thread& t, T* cell) {
  T value = wide_random<T>(t);
  PUT(atomicAdd(cell, value));
  PUT(atomicSub(cell, T(t.id)));
  PUT(atomicMin(cell, T(value * 3)));
  PUT(atomicMax(cell, T(value * 5)));
  PUT(atomicAnd(cell, T(value * 7)));
  PUT(atomicOr(cell, T(value * 9)));
  PUT(atomicXor(cell, T(value * 11)));
  PUT(atomicExch(cell, T(t.id % 3)));
  PUT(atomicCAS(cell, T(1), value));
  if constexpr (sizeof(T) == 4) {
    PUT(atomicInc(cell, T(2)));
    PUT(atomicDec(cell, T(t.id % 4)));
  }
}

// Runs `work` on a shared copy of the block's part of memory.
template <typename T, typename F> INLINE void in_shared(Thread& t, F work) {
  SHARED T cells[100];
  cells[t.local] = t.memory<T>()[t.id];
  __syncthreads();
  work(cells);
  __syncthreads();
  t.memory<T>()[t.id] = cells[t.local];
}

#define CONTENDED_CASES(T)                                             \
  CASE(contended_global_##T, 20, 100) { contended(t, t.memory<T>()); } \
  CASE(contended_shared_##T, 3, 100) {                                 \
    in_shared<T>(t, [&](T* cells) { contended(t, cells); });           \
  }
CONTENDED_CASES(u32)
CONTENDED_CASES(i32)
CONTENDED_CASES(u64)
CONTENDED_CASES(i64)

#define RETURNING_CASES(T)                                                   \
  CASE(returning_global_##T, 3, 100) { returning(t, t.memory<T>() + t.id); } \
  CASE(returning_shared_##T, 3, 100) {                                       \
    in_shared<T>(t, [&](T* cells) { returning(t, cells + t.local); });       \
  }
RETURNING_CASES(u32)
RETURNING_CASES(u64)

// Sums of small integers are exact in any order.
template <typename T> INLINE void float_atomics(Thread& t, T* cells) {
  if (t.local < 32) cells[t.local] = 0.5;
  __syncthreads();
  T value = t.input<i8>()[t.id] + T(0.25);
  T* cell = cells + t.random() % 5;
  atomicAdd(cell, value);
  unsafeAtomicAdd(cell + 8, value);
  atomicMin(cell + 16, value);
  atomicMax(cell + 24, value);
}
#define FLOAT_ATOMIC_CASES(T)                                                           \
  CASE(float_global_##T, 3, 100) { float_atomics(t, t.memory<T>() + 32 * blockIdx.x); } \
  CASE(float_shared_##T, 3, 100) {                                                      \
    in_shared<T>(t, [&](T* cells) { float_atomics(t, cells); });                        \
  }
FLOAT_ATOMIC_CASES(f32)
FLOAT_ATOMIC_CASES(f64)

CASE(narrow_atomics, 10, 100) {
  __atomic_fetch_add(t.memory<u8>() + t.random() % 50, u8(t.id), __ATOMIC_RELAXED);
  __atomic_fetch_xor(t.memory<u16>() + 100 + t.random(1) % 50, u16(t.id), __ATOMIC_SEQ_CST);
}

CASE(compare_and_swap_loop, 10, 100) {
  u32* product = t.memory<u32>() + t.random() % 3;
  u32 seen = 0, assumed;
  do {
    assumed = seen;
    seen = atomicCAS(product, assumed, assumed * (t.random(1) | 1));
  } while (seen != assumed);
}

CALLED void add_through(u32* cell, u32 value) { atomicAdd(cell, value); }
CASE(flat_atomics, 3, 100) {
  in_shared<u32>(t,
                 [&](u32* cells) { add_through((t.random() & 8 ? cells : t.memory<u32>() + 1000) + t.id % 5, t.id); });
}

// Each ticket is handed out once, to whichever thread.
CASE(tickets, 20, 100) {
  u32 first = t.memory<u32>()[1];
  SHARED u32 next;
  if (t.local == 0) next = first;
  __syncthreads();
  if (t.random() % 3) t.memory<u32>()[100 + 100 * blockIdx.x + (atomicAdd(&next, 1u) - first)] += 1;
}

// The CPU holds back sums whose old values nothing reads. Some bins lie too far from the others to be held with them.
CASE(histogram_in_global_memory, 5, 128) {
  for (u32 i = t.id; i < 1000 * gridDim.x; i += t.count) {
    u32 key = t.input<u32>()[i];
    atomicAdd(t.memory<u32>() + key % 50 + (key % 7 == 0) * 40000, key);
  }
}

// Indices on both sides of a base within a line, around a gap, for more turns than the list of terms has room.
CASE(float_histogram_in_global_memory, 2, 64) {
  f32* middle = t.memory<f32>() + 1003;
  middle[i32(t.id) - 64] = middle[t.id + 500] = 0;
  __syncthreads();
  for (u32 turn = 0; turn < 1200; turn++) {
    u32 key = (t.id * 1200 + turn) * 0x9e3779b9u >> 12;
    i32 bin = i32(key % 64 + 64 * blockIdx.x) + (turn % 16 == 0 && key % 3 == 0 ? 500 : -64);
    atomicAdd(middle + bin, f32(key % 7));
  }
}

// A thread must see its own, all the same.
__global__ void add_and_read_back(u32* sums, const u32* same_sums, u32 turns) {
  u32 seen = 0;
  for (u32 turn = 0; turn < turns; turn++) {
    seen += same_sums[threadIdx.x];
    atomicAdd(sums + threadIdx.x, seen + threadIdx.x);
  }
}

SCENARIO(a_thread_reads_its_own_atomic_sums) {
  DeviceArray<u32> sums(64);
  CHECK(hipMemset(sums.data, 0, 64 * sizeof(u32)));
  add_and_read_back<<<1, 64>>>(sums.data, sums.data, 4);
  std::vector<u32> got = sums.read();
  // In units of the thread's number, it adds 1, 2, 5 and 13.
  for (u32 thread = 0; thread < 64; thread++) EXPECT_EQ(got[thread], 21 * thread);
}

// Float sums are held back too. Each thread's own keep their order, in which the 1 is lost.
__global__ void add_in_order(f32* sums, u32 lanes_at_first) {
  f32* own = sums + blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x < lanes_at_first) atomicAdd(own, 0x1p24f);
  atomicAdd(own, 1.f);
  if (threadIdx.x < 3) atomicAdd(own, -0x1p24f);
}

SCENARIO(a_threads_float_sums_keep_their_order) {
  for (u32 lanes_at_first : {3, 64}) {
    DeviceArray<f32> sums(5 * 64);
    add_in_order<<<5, 64>>>(sums.data, lanes_at_first);
    std::vector<f32> got = sums.read();
    for (u32 i = 0; i < got.size(); i++) EXPECT_EQ(got[i], i % 64 < 3 ? 0.f : lanes_at_first == 3 ? 1.f : 0x1p24f);
  }
}

// Two blocks share a cache line, and the term would be lost in what a word held before.
__global__ void clear_and_add(f32* sums, const u32* zeros) {
  u32 id = blockIdx.x * blockDim.x + threadIdx.x;
  sums[id] = 0;
  atomicAdd(sums + (id ^ zeros[0]), 1.f);
}

SCENARIO(a_float_sum_follows_the_threads_store) {
  DeviceArray<f32> sums(8 * 400);
  DeviceArray<u32> zeros(1 << 20);
  CHECK(hipMemsetD32(hipDeviceptr_t(sums.data), 0x7e000000, sums.size));
  clear_and_add<<<400, 8>>>(sums.data, zeros.data + (1 << 19));
  for (f32 sum : sums.read()) EXPECT_EQ(sum, 1.f);
}

__global__ void count_in_floats(f32* bins, u32 turns) {
  u32 id = blockIdx.x * blockDim.x + threadIdx.x;
  for (u32 turn = 0; turn < turns; turn++) atomicAdd(bins + (id * 7 + turn) % 64 + turn % 2 * 30000, 1.f);
}

SCENARIO(float_sums_of_two_streams_are_all_made) {
  DeviceArray<f32> bins(30064);
  hipStream_t streams[2];
  for (hipStream_t& stream : streams) CHECK(hipStreamCreate(&stream));
  for (hipStream_t stream : streams) count_in_floats<<<256, 128, 0, stream>>>(bins.data, 20);
  std::vector<f32> got = bins.read();
  for (u32 bin = 0; bin < got.size(); bin++) EXPECT_EQ(got[bin], bin % 30000 < 64 ? 2 * 256 * 2 * 10.f : 0.f);
  for (hipStream_t stream : streams) CHECK(hipStreamDestroy(stream));
}

// Some bins lie too far from the others to be held with them. The integers carry into their high words.
CASE(wide_histograms_in_global_memory, 5, 128) {
  for (u32 i = t.id; i < 1000 * gridDim.x; i += t.count) {
    u32 key = t.input<u32>()[i];
    atomicAdd(t.memory<u64>() + key % 50 + (key % 7 == 0) * 20000, u64(key) << 5);
  }
}

__global__ void count_in_doubles(f64* bins, u32 turns) {
  u32 id = blockIdx.x * blockDim.x + threadIdx.x;
  for (u32 turn = 0; turn < turns; turn++) atomicAdd(bins + (id * 7 + turn) % 64, 0x1p30 + 1);
}

// Each wave's words are consecutive, and too far from the first wave's to be held.
__global__ void count_in_rows(f32* rows, u32* olds, u32 turns) {
  for (u32 turn = 0; turn < turns; turn++) atomicAdd(rows + turn % 2 * 30000 + threadIdx.x + 1, 1.f);
  atomicAdd(olds + threadIdx.x, atomicAdd(olds + 128 + threadIdx.x, 1u));
}

SCENARIO(wide_and_consecutive_sums_of_two_streams_are_all_made) {
  DeviceArray<f64> bins(64);
  DeviceArray<f32> rows(30200);
  DeviceArray<u32> olds(256);
  hipStream_t streams[2];
  for (hipStream_t& stream : streams) CHECK(hipStreamCreate(&stream));
  for (hipStream_t stream : streams) count_in_doubles<<<256, 128, 0, stream>>>(bins.data, 20);
  for (hipStream_t stream : streams) count_in_rows<<<256, 128, 0, stream>>>(rows.data, olds.data, 20);
  for (f64 bin : bins.read()) EXPECT_EQ(bin, 2 * 256 * 2 * 20 * (0x1p30 + 1));
  std::vector<f32> got = rows.read();
  for (u32 at = 0; at < got.size(); at++) EXPECT_EQ(got[at], at % 30000 - 1 < 128 ? 2 * 256 * 10.f : 0.f);
  std::vector<u32> sums_of_olds = olds.read();
  for (u32 at = 0; at < 256; at++) EXPECT_EQ(sums_of_olds[at], at < 128 ? 512 * 511 / 2 : 512);
  for (hipStream_t stream : streams) CHECK(hipStreamDestroy(stream));
}

// The flag lies too far from the sums to be held with them, and must not get there first. The last wave runs next.
__global__ void announce_sums(u32* sums, u32* flag, u32* seen) {
  if (threadIdx.x < 64) {
    atomicAdd(sums + threadIdx.x, 5u);
    __hip_atomic_fetch_add(flag, 1u, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
    return;
  }
  while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP) < 64) {
  }
  seen[threadIdx.x - 64] = __hip_atomic_load(sums + threadIdx.x - 64, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}

SCENARIO(a_released_sum_follows_earlier_ones) {
  DeviceArray<u32> words(40001), seen(64);
  announce_sums<<<1, 128>>>(words.data, words.data + 40000, seen.data);
  for (u32 sum : seen.read()) EXPECT_EQ(sum, 5);
}

// One instruction makes both the sums and the flag, and the later wave looks only once.
__global__ void announce_by_index(u32* words, u32* seen, u32 turns, u32 flag) {
  if (threadIdx.x < 64) {
    for (u32 turn = 0; turn < turns; turn++) {
      u32 at = turn * flag + threadIdx.x * threadIdx.x % 61;
      __hip_atomic_fetch_add(words + at, 1u, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
    }
    return;
  }
  u32 announced = __hip_atomic_load(words + flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP);
  seen[threadIdx.x - 64] = announced <= __hip_atomic_load(words, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}

SCENARIO(a_sum_follows_those_of_earlier_turns) {
  DeviceArray<u32> words(40064), seen(64);
  announce_by_index<<<1, 128>>>(words.data, seen.data, 2, 40000);
  for (u32 is_in_order : seen.read()) EXPECT_EQ(is_in_order, 1);
}

// As in k-means: sums of three kinds, on neighbouring words.
__global__ void sum_and_count(f32* sums, u32* counts, u64* totals) {
  u32 id = blockIdx.x * blockDim.x + threadIdx.x, cluster = id * 7 % 16;
  atomicAdd(sums + 2 * cluster, 3.f);
  atomicAdd(counts + 2 * cluster, 1u);
  atomicAdd(totals + cluster, 0xffffffffull);
}

SCENARIO(sums_of_several_kinds_are_all_made) {
  DeviceArray<u64> pairs(32);
  hipStream_t streams[2];
  for (hipStream_t& stream : streams) CHECK(hipStreamCreate(&stream));
  for (hipStream_t stream : streams)
    sum_and_count<<<1024, 128, 0, stream>>>((f32*)pairs.data, (u32*)pairs.data + 1, pairs.data + 16);
  std::vector<u64> got = pairs.read();
  u64 each = 2 * 1024 * 128 / 16;
  for (u32 at = 0; at < 32; at++) EXPECT_EQ(got[at], at < 16 ? each << 32 | as<u32>(3.f * each) : each * 0xffffffff);
  for (hipStream_t stream : streams) CHECK(hipStreamDestroy(stream));
}

constexpr u32 kManyBins = 100'000;

// A few lie far outside the rest.
__host__ __device__ inline u32 bin_of(u32 id) { return id * 2654435761u % (id % 1000 ? kManyBins : 8 * kManyBins); }

__global__ void count_in_many_bins(u32* bins) {
  u32 id = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&bins[bin_of(id)], id);
}

SCENARIO(scattered_sums_of_two_streams_are_all_made) {
  constexpr u32 kBlocks = 1536, kThreads = 256;
  DeviceArray<u32> bins(8 * kManyBins);
  hipStream_t streams[2];
  for (hipStream_t& stream : streams) CHECK(hipStreamCreate(&stream));
  for (hipStream_t stream : streams) count_in_many_bins<<<kBlocks, kThreads, 0, stream>>>(bins.data);
  std::vector<u32> want(bins.size);
  for (u32 id = 0; id < kBlocks * kThreads; id++) want[bin_of(id)] += 2 * id;
  EXPECT_EQ(bins.read() == want, true);
  for (hipStream_t stream : streams) CHECK(hipStreamDestroy(stream));
}
