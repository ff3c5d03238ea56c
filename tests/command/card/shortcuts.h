// The borders of what the card does in a shorter way than the machine code says.
#pragma once
#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

// On RDNA these are loops around a compare-and-swap, whose sums keep denormals. So does CDNA 3's instruction.
__global__ void retried_sums(float* sums, double* wide, float* tickets) {
  unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
  tickets[id] = id % 5 ? atomicAdd(sums + id % 2, 1.f) : -1;
  atomicAdd(sums + 2 + id % 2, id % 2 ? 0x1p-140f : 0);
  atomicAdd(wide + id % 2, id % 2 ? 0x1p-1060 : 0.5);
  atomicMax(sums + 4 + id % 2, id % 7 ? float(id) : NAN);
}

// A failed turn leaves a trace, so this one must stay a loop.
__global__ void counted_retries(unsigned* sum, unsigned* turns) {
  unsigned old = ~0u, guess, count = 0;
  do guess = old, old = atomicCAS(sum + threadIdx.x, guess, guess + 3), count++;
  while (old != guess);
  turns[threadIdx.x] = count;
}

inline void retries() {
  constexpr int kThreads = 1000;
  float *sums = zeroed<float>(6), *tickets = zeroed<float>(kThreads);
  double* wide = zeroed<double>(2);
  sums[2] = 0x1p-149f, sums[5] = NAN;
  retried_sums<<<kThreads / 100, 100>>>(sums, wide, tickets);
  CHECK(hipDeviceSynchronize());
  EXPECT(sums[0] == 400 && sums[1] == 400 && sums[2] == 0x1p-149f && sums[3] == 500 * 0x1p-140f);
  EXPECT(sums[4] == 998 && sums[5] == 999 && wide[0] == 250 && wide[1] == 500 * 0x1p-1060);
  std::sort(tickets, tickets + kThreads);
  for (int at = 0; at < kThreads; at++) EXPECT(tickets[at] == (at < 200 ? -1 : (at - 200) / 2));

  unsigned *sum = zeroed<unsigned>(64), *turns = zeroed<unsigned>(64);
  counted_retries<<<1, 64>>>(sum, turns);
  CHECK(hipDeviceSynchronize());
  for (int lane = 0; lane < 64; lane++) EXPECT(sum[lane] == 3 && turns[lane] == 2);
}

// Only `Unit` is known of the addresses' alignment. Some launches have them aligned after all.
template <int Bytes, int Unit> __global__ void copy_strided(const char* from, char* to, unsigned units) {
  typedef unsigned char Chunk __attribute__((vector_size(Bytes), aligned(1)));
  __shared__ char staged[64 * 64];
  unsigned own = threadIdx.x * units * Unit, other = (threadIdx.x ^ 1) * units * Unit;
  *(Chunk*)(staged + other) = *(const Chunk*)(from + other);
  __syncthreads();
  if (threadIdx.x % 7) *(Chunk*)(to + own) = *(const Chunk*)(staged + own);
}

template <int Bytes, int Unit> void copy_at_each_alignment(const char* from, char* to) {
  for (unsigned stride = 32; stride < 48; stride += Unit) {
    std::memset(to, 0, 64 * 64);
    copy_strided<Bytes, Unit><<<1, 64>>>(from, to, stride / Unit);
    CHECK(hipDeviceSynchronize());
    for (unsigned at = 0; at < 64 * stride; at++)
      EXPECT(to[at] == (at % stride < Bytes && at / stride % 7 ? from[at] : 0));
  }
}

inline void alignments() {
  char *from = zeroed<char>(64 * 64), *to = zeroed<char>(64 * 64);
  std::generate_n(from, 64 * 64, std::mt19937(1));
  for (auto check : {copy_at_each_alignment<2, 1>, copy_at_each_alignment<4, 1>, copy_at_each_alignment<4, 2>,
                     copy_at_each_alignment<8, 1>, copy_at_each_alignment<8, 2>, copy_at_each_alignment<8, 4>,
                     copy_at_each_alignment<16, 1>, copy_at_each_alignment<16, 2>, copy_at_each_alignment<16, 8>})
    check(from, to);
}

// Each thread's pieces of a buffer. They share one test.
__global__ void read_pieces(char* bytes, unsigned size, unsigned start, uint4* pieces) {
  auto buffer = __builtin_amdgcn_make_buffer_rsrc(bytes, 0, size, warpSize == 64 ? 0x27000 : 0x31027000);
  auto piece = [&](unsigned index) {
    return __builtin_bit_cast(uint4, __builtin_amdgcn_raw_buffer_load_b128(buffer, start + 16 * index, 0, 0));
  };
  uint4 first = piece(threadIdx.x), second = piece(threadIdx.x + 128), third = piece(threadIdx.x + 256);
  pieces[threadIdx.x] = first, pieces[threadIdx.x + 128] = second, pieces[threadIdx.x + 256] = third;
}

// A word that does not lie wholly within the buffer reads as 0.
inline void ends_of_a_buffer() {
  char* bytes = zeroed<char>(8192);
  unsigned* words = zeroed<unsigned>(4 * 384);
  std::generate_n(bytes, 8192, std::mt19937(2));
  for (unsigned start : {0, 4, 16})
    for (unsigned end : {0, 1000, 3008, 5008})
      for (unsigned size = end; size < end + 20; size += 4) {
        read_pieces<<<1, 128>>>(bytes, size, start, (uint4*)words);
        CHECK(hipDeviceSynchronize());
        for (unsigned at = 0; at < 4 * 384; at++)
          EXPECT(words[at] == (start + 4 * at < size ? ((unsigned*)bytes)[start / 4 + at] : 0));
      }
}

// One instruction makes a thread's two stores, and many threads' lie in one bank.
template <typename T> __global__ void write_down_columns(const T* from, T* to) {
  __shared__ T tile[8][32];
  unsigned row = threadIdx.x % 8, column = threadIdx.x / 8 % 8 + threadIdx.x / 64 % 2 * 16;
  T left = from[threadIdx.x], right = from[threadIdx.x + 128];
  if (threadIdx.x != 77) tile[row][column] = left, tile[row][column + 8] = right;
  __syncthreads();
  for (unsigned at = threadIdx.x; at < 256; at += 128) to[at] = tile[at / 32][at % 32];
}

template <typename T> void stores_in_one_bank() {
  T *from = zeroed<T>(256), *to = zeroed<T>(256);
  std::generate_n(from, 256, std::mt19937_64(3));
  write_down_columns<<<1, 128>>>(from, to);
  CHECK(hipDeviceSynchronize());
  for (unsigned at = 0; at < 256; at++) {
    unsigned row = at / 32, column = at % 32, thread = row + column % 8 * 8 + column / 16 * 64;
    EXPECT(thread == 77 || to[at] == from[thread + column / 8 % 2 * 128]);
  }
}

// Two threads take the elements of a row in turn, as after a matrix product.
template <typename T> __global__ void write_in_turn(const T* from, T* to, unsigned pitch, unsigned absent) {
  constexpr unsigned kEach = 16 / sizeof(T);
  unsigned row = threadIdx.x % 16 + threadIdx.x / 32 * 16, side = threadIdx.x / 16 % 2;
  T own[kEach];
  for (unsigned at = 0; at < kEach; at++) own[at] = from[threadIdx.x * kEach + at];
  if (threadIdx.x == absent) return;
  for (unsigned at = 0; at < kEach; at++) (to + row * pitch + side)[2 * at] = own[at];
}

template <typename T> void rows_of_a_sector() {
  constexpr unsigned kEach = 16 / sizeof(T), kLength = 64 * 4 * kEach;
  T *from = zeroed<T>(128 * kEach), *to = zeroed<T>(kLength);
  std::generate_n(from, 128 * kEach, std::mt19937_64(4));
  for (unsigned pitch : {2 * kEach, 2 * kEach + 1, 3 * kEach, 4 * kEach})
    for (unsigned absent : {77, 128}) {
      std::fill_n(to, kLength, 0);
      write_in_turn<<<1, 128>>>(from, to, pitch, absent);
      CHECK(hipDeviceSynchronize());
      for (unsigned at = 0; at < 64 * pitch; at++) {
        unsigned row = at / pitch, column = at % pitch, thread = row % 16 + column % 2 * 16 + row / 16 * 32;
        EXPECT(to[at] == (column < 2 * kEach && thread != absent ? from[thread * kEach + column / 2] : 0));
      }
    }
}

// Lanes leave in three ways, and some never enter.
__host__ __device__ inline unsigned way_out(unsigned seed) {
  unsigned value = seed, turn = 0;
  if (seed % 5 == 0) return 7;
#pragma unroll 2
  for (; turn < seed % 23; turn++) {
    value = value * 1664525 + 1013904223;
    if (value % 11 == 0) return value / 3 + turn;
    if (value % 3 == 0) continue;
    value ^= value >> 7;
    if (value % 13 == 0) break;
  }
  return value + 1000 * turn;
}
__global__ void leave_early(unsigned* results) { results[threadIdx.x] = way_out(threadIdx.x); }

inline void ways_out_of_a_loop() {
  unsigned* results = zeroed<unsigned>(1000);
  leave_early<<<1, 1000>>>(results);
  CHECK(hipDeviceSynchronize());
  for (unsigned seed = 0; seed < 1000; seed++) EXPECT(results[seed] == way_out(seed));
}

// Counts the normal singles, a `step` apart, for which each function is an ulp or more from the exact value.
__global__ void count_inexact(unsigned* counts, unsigned step) {
  auto is_off = [](float got, double exact) { return !(fabs(got - exact) < ldexp(1., ilogb(exact) - 23)); };
  unsigned first = 0x800000 + (blockIdx.x * blockDim.x + threadIdx.x) * step;
  for (unsigned bits = first; bits < 0x7f800000; bits += gridDim.x * blockDim.x * step) {
    float x = __uint_as_float(bits);
    if (x <= 0x1p126f && is_off(__builtin_amdgcn_rcpf(x), 1. / x)) atomicAdd(counts, 1);
    if (is_off(__builtin_amdgcn_rsqf(x), 1 / sqrt(double(x)))) atomicAdd(counts + 1, 1);
    if (sqrtf(x) != float(sqrt(double(x)))) atomicAdd(counts + 2, 1);
  }
}

inline void approximations(unsigned step) {
  unsigned* counts = zeroed<unsigned>(3);
  count_inexact<<<256, 256>>>(counts, step);
  CHECK(hipDeviceSynchronize());
  EXPECT(counts[0] == 0 && counts[1] == 0 && counts[2] == 0);
}

// The array stays in registers.
template <int Length> __global__ void look_up(const unsigned* indices, unsigned* found) {
  unsigned array[Length];
  for (int at = 0; at < Length; at++) array[at] = indices[at] * (threadIdx.x + at);
  found[threadIdx.x] = array[indices[threadIdx.x]];
}

template <int Length> void lookups() {
  unsigned *indices = zeroed<unsigned>(128), *found = zeroed<unsigned>(128);
  for (unsigned thread = 0; thread < 128; thread++) indices[thread] = (thread + 1) % Length;
  look_up<Length><<<1, 128>>>(indices, found);
  CHECK(hipDeviceSynchronize());
  for (unsigned thread = 0; thread < 128; thread++)
    EXPECT(found[thread] == indices[indices[thread]] * (thread + indices[thread]));
}

__global__ void raise_a_constant(float* values) { values[threadIdx.x] = powf(10000.f, values[threadIdx.x]); }

// The exponents include 0, for which the math library takes another base.
inline void powers_of_a_constant() {
  float* values = zeroed<float>(128);
  auto exponent = [](int thread) { return (thread - 64) / 7.f; };
  for (int thread = 0; thread < 128; thread++) values[thread] = exponent(thread);
  raise_a_constant<<<1, 128>>>(values);
  CHECK(hipDeviceSynchronize());
  for (int thread = 0; thread < 128; thread++)
    EXPECT(std::fabs(values[thread] / std::pow(10000., exponent(thread)) - 1) < 0x1p-22);
}

// The block that comes last adds up what the others have published.
template <bool ForTheHost> __global__ void add_up_last(unsigned* terms, unsigned* arrived, unsigned* sum, unsigned term) {
  __shared__ bool is_last;
  terms[blockIdx.x * blockDim.x + threadIdx.x] = term;
  ForTheHost ? __threadfence_system() : __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicInc(arrived, gridDim.x - 1) == gridDim.x - 1;
  __syncthreads();
  if (!is_last) return;
  ForTheHost ? __threadfence_system() : __threadfence();
  unsigned own = 0;
  for (unsigned block = 0; block < gridDim.x; block++) own += terms[block * blockDim.x + threadIdx.x];
  atomicAdd(sum, own);
}

inline void fences() {
  constexpr unsigned kBlocks = 500, kThreads = 128, kRounds = 20;
  unsigned *terms = zeroed<unsigned>(kBlocks * kThreads), *arrived = zeroed<unsigned>(1), *sum = zeroed<unsigned>(1);
  for (unsigned term = 1; term <= kRounds; term++)
    (term % 2 ? add_up_last<false> : add_up_last<true>)<<<kBlocks, kThreads>>>(terms, arrived, sum, term);
  CHECK(hipDeviceSynchronize());
  EXPECT(*sum == kBlocks * kThreads * kRounds * (kRounds + 1) / 2);
}

template <typename T> __global__ void square_and_add(T* values) {
  values[threadIdx.x] = __builtin_elementwise_fma(values[threadIdx.x], values[threadIdx.x], -values[threadIdx.x]);
}

// Whole numbers up to 2048 are exact. The lone halves are followed by others, which must stay.
inline void halves_alone_and_in_pairs() {
  _Float16* values = zeroed<_Float16>(96);
  for (int at = 0; at < 96; at++) values[at] = at % 40;
  square_and_add<<<1, 31>>>(values);
  square_and_add<<<1, 32>>>((Vector<_Float16, 2>*)(values + 32));
  CHECK(hipDeviceSynchronize());
  for (int at = 0; at < 96; at++) EXPECT(values[at] == (at == 31 ? 31 : at % 40 * (at % 40 - 1)));
}
