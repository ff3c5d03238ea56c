// Host overloads of HIP's device functions, with the meanings that HIP's reference gives them.
#pragma once
#include "host_grid.h"

namespace host {
inline u32 lane() { return current->local % lanes; }

// `source` maps this lane's place in its segment of `width` lanes to the place that it reads.
template <typename T, typename F> T shuffle(T value, int width, int line, F source) {
  if (width == 0) width = lanes;
  int place = lane() % width, from = source(place, width);
  u32 from_lane = from < 0 || from >= width ? lane() : lane() - place + from;
  return as<T>(Bits<T>(exchange(bits_of(value), line).values[from_lane]));
}

template <typename T, typename F> T update(T* address, F change) {
  T old = *address;
  *address = change(old);
  return old;
}
}  // namespace host

// Kernels are parsed for the host too, and may not name a host variable: hence the functions.
namespace host {
BOTH inline dim3 thread_in_block() { return current->index; }
BOTH inline dim3 block_in_grid() { return block_index; }
BOTH inline Geometry shape() { return geometry; }
}  // namespace host
#define threadIdx host::thread_in_block()
#define blockIdx host::block_in_grid()
#define blockDim host::shape().block
#define gridDim host::shape().grid

#define LINE int line = __builtin_LINE()

inline u32 wave_size() { return host::lanes; }
inline u32 __lane_id() { return host::lane(); }
inline void __syncthreads() { host::wait_at(host::kAtBarrier); }
inline void __threadfence() {}
inline void __threadfence_block() {}

inline int __syncthreads_count(int predicate) {
  static int count;
  count = 0;
  __syncthreads();
  count += predicate != 0;
  __syncthreads();
  int total = count;
  __syncthreads();
  return total;
}
inline int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) > 0; }
inline int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }

inline u64 __ballot(int predicate, LINE) {
  const host::Exchange& wave = host::exchange(predicate != 0, line);
  u64 mask = 0;
  for (u32 lane = 0; lane < host::lanes; lane++) mask |= wave.values[lane] << lane;
  return mask;
}
inline int __any(int predicate, LINE) { return __ballot(predicate, line) != 0; }
inline int __all(int predicate, LINE) { return __ballot(!predicate, line) == 0; }

template <typename T> T __shfl(T value, int source, int width = 0, LINE) {
  return host::shuffle(value, width, line, [=](int, int width) { return source & (width - 1); });
}
template <typename T> T __shfl_up(T value, int delta, int width = 0, LINE) {
  return host::shuffle(value, width, line, [=](int place, int) { return place - delta; });
}
template <typename T> T __shfl_down(T value, int delta, int width = 0, LINE) {
  return host::shuffle(value, width, line, [=](int place, int) { return place + delta; });
}
template <typename T> T __shfl_xor(T value, int mask, int width = 0, LINE) {
  return host::shuffle(value, width, line, [=](int place, int) { return place ^ mask; });
}
#undef LINE

#define ATOMIC(name, result)                                        \
  template <typename T> T name(T* address, T value) {               \
    return host::update(address, [=](T old) { return T(result); }); \
  }
ATOMIC(atomicAdd, old + value)
ATOMIC(unsafeAtomicAdd, old + value)
ATOMIC(atomicSub, old - value)
ATOMIC(atomicMin, std::min(old, value))
ATOMIC(atomicMax, std::max(old, value))
ATOMIC(atomicAnd, old& value)
ATOMIC(atomicOr, old | value)
ATOMIC(atomicXor, old ^ value)
ATOMIC(atomicExch, value)
ATOMIC(atomicInc, old >= value ? 0 : old + 1)
ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
#undef ATOMIC
template <typename T> T atomicCAS(T* address, T expected, T value) {
  return host::update(address, [=](T old) { return old == expected ? value : old; });
}
