// Runs a case on the host and on the device, and reports where they differ.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <utility>

#include "host_grid.h"
#include "values.h"

namespace host {

inline void check(hipError_t status, const char* call) {
  if (status == hipSuccess) return;
  std::printf("  %s gave %s\n", call, hipGetErrorName(status));
  std::exit(1);
}

template <typename T> std::string show(u64 bits) {
  char text[80];
  T value = as<T>(Bits<T>(bits));
  if constexpr (is_float<T>)
    std::snprintf(text, sizeof text, "%.*g (0x%llx)", sizeof(T) == 8 ? 17 : 9, f64(value), bits);
  else
    std::snprintf(text, sizeof text, std::is_signed_v<T> ? "%lld (0x%llx)" : "%llu (0x%llx)", i64(value), bits);
  return text;
}

// Any NaN stands for any other. Only an exact comparison tells the two zeros apart.
template <typename T> bool agree(u64 got, u64 want, u32 ulps) {
  if constexpr (is_float<T>) {
    using F = Format<T>;
    auto is_nan = [](u64 bits) { return (bits & ~F::sign) > F::infinity; };
    auto rank = [](u64 bits) { return bits & F::sign ? -__int128(bits ^ F::sign) : __int128(bits); };
    if (got != Bits<T>(got)) return false;
    if (is_nan(got) || is_nan(want)) return is_nan(got) && is_nan(want);
    if (ulps) return rank(got) - rank(want) <= ulps && rank(want) - rank(got) <= ulps;
  }
  return got == want;
}

// How often each expression was wrong in the running case. Only the first few are printed.
inline std::map<std::string, u32> mismatches;
inline bool count_mismatch(const char* what) { return ++mismatches[what] <= 3; }

template <typename T, typename U> void expect_equal(T got, U want, const char* expression, int line) {
  if (got != T(want) && count_mismatch(expression))
    std::printf("  line %d: %s is %s, not %s\n", line, expression, show<T>(bits_of(got)).c_str(),
                show<T>(bits_of(T(want))).c_str());
}

struct Expectation {
  u32 cell, thread, ulps;
  u64 bits;
  const char* expression;
  bool (*agree)(u64, u64, u32);
  std::string (*show)(u64);
};
inline std::vector<Expectation> expectations;
inline std::map<u32, std::function<std::string()>> operands_of;

template <typename T>
__attribute__((noinline)) void expect(u32 cell, u32 thread, T value, const char* expression, u32 ulps) {
  expectations.push_back({cell, thread, ulps, bits_of(value), expression, agree<T>, show<T>});
}

template <typename T> __attribute__((noinline)) void note_operands(u32 thread, T a, T b, T c) {
  operands_of[thread] = [=] {
    return ", a = " + show<T>(bits_of(a)) + ", b = " + show<T>(bits_of(b)) + ", c = " + show<T>(bits_of(c));
  };
}

constexpr u64 kUnwritten = 0xdeaddeaddeaddead;

inline void compare_results(std::vector<u64> results) {
  for (const Expectation& want : expectations) {
    u64 got = std::exchange(results[want.cell], kUnwritten);
    if (want.agree(got, want.bits, want.ulps) || !count_mismatch(want.expression)) continue;
    std::printf("  %s: got %s, want %s (thread %u%s)\n", want.expression,
                got == kUnwritten ? "nothing" : want.show(got).c_str(), want.show(want.bits).c_str(), want.thread,
                operands_of.count(want.thread) ? operands_of[want.thread]().c_str() : "");
  }
  u32 threads = volume(geometry.grid) * volume(geometry.block);
  for (u32 cell = 0; cell < results.size(); cell++)
    if (results[cell] != kUnwritten && count_mismatch("surplus results"))
      std::printf("  thread %u gave a result number %u, which the host did not\n", cell % threads, cell / threads);
}

inline void compare_memory(const std::vector<u8>& got, const std::vector<u8>& want, const std::vector<u8>& before) {
  for (u32 at = 0; at < kBufferBytes; at++)
    if (got[at] != want[at] && count_mismatch("memory"))
      std::printf("  memory byte %u: got 0x%02x, want 0x%02x (it was 0x%02x)\n", at, got[at], want[at], before[at]);
}

template <typename T> T* upload(const std::vector<T>& values) {
  T* device;
  check(hipMalloc(&device, values.size() * sizeof(T)), "hipMalloc");
  check(hipMemcpy(device, values.data(), values.size() * sizeof(T), hipMemcpyHostToDevice), "hipMemcpy");
  return device;
}

template <typename T> std::vector<T> download(T* device, size_t count) {
  std::vector<T> values(count);
  check(hipMemcpy(values.data(), device, count * sizeof(T), hipMemcpyDeviceToHost), "hipMemcpy");
  check(hipFree(device), "hipFree");
  return values;
}

using Kernel = void (*)(const u8*, u8*, u64*);

inline void compare(Kernel kernel, void (*fill)(u8*, Random&), Geometry shape, Kernel body) {
  Random random{1};
  std::vector<u8> input(kBufferBytes), before(kBufferBytes);
  fill(input.data(), random);
  random_bytes(before.data(), random);

#ifdef UNOPTIMISED
  check(hipDeviceSetLimit(hipLimitStackSize, 16 << 10), "hipDeviceSetLimit");
#endif
#ifdef WAVE64
  lanes = 64;
#else
  check(hipDeviceGetAttribute((int*)&lanes, hipDeviceAttributeWarpSize, 0), "hipDeviceGetAttribute");
#endif
  std::vector<u8> after = before;
  expectations.clear(), operands_of.clear();
  run_grid(shape, [&] { body(input.data(), after.data(), nullptr); });
  if (expectations.empty() && after == before && count_mismatch("nothing")) std::puts("  the case computes nothing");

  size_t cells = 0;
  for (const Expectation& want : expectations) cells = std::max<size_t>(cells, want.cell);
  cells += 2 * volume(shape.grid) * volume(shape.block);
  u8 *in = upload(input), *out = upload(before);
  u64* results = upload(std::vector<u64>(cells, kUnwritten));
  void* arguments[] = {&in, &out, &results};
  check(hipLaunchKernel((void*)kernel, shape.grid, shape.block, arguments, shape.shared_bytes, nullptr), "the launch");
  check(hipDeviceSynchronize(), "the kernel");
  compare_results(download(results, cells));
  compare_memory(download(out, kBufferBytes), after, before);
  check(hipFree(in), "hipFree");
}

}  // namespace host
