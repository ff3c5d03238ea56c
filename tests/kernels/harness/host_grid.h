// Runs a kernel's body on the host: blocks one after another, each thread of a block a fiber.
#pragma once
#include <ucontext.h>

#include <algorithm>
#include <climits>
#include <functional>

#include "types.h"

namespace host {

struct Geometry {
  dim3 grid, block;
  u32 shared_bytes = 0;
};

// What the active lanes of a wave offered at one cross-lane operation.
struct Exchange {
  u64 values[64];
  u64 active;
};

// A waiting fiber is at the source line of a cross-lane operation, or at one of these.
constexpr int kRunnable = 0, kAtBarrier = INT_MAX - 1, kEnded = INT_MAX;

struct Fiber {
  ucontext_t context;
  dim3 index;
  u32 local;
  int position;
  u64 offered;
  Exchange received;
};

inline u32 lanes;
inline Geometry geometry;
inline dim3 block_index;
inline Fiber* current;
inline ucontext_t scheduler;
inline std::function<void()> thread_body;

inline void wait_at(int position) {
  current->position = position;
  swapcontext(&current->context, &scheduler);
}

inline const Exchange& exchange(u64 value, int line) {
  current->offered = value;
  wait_at(line);
  return current->received;
}

// Releases the lanes that wait at the earliest line, so that lanes which skipped a branch or left a loop wait for the
// rest.
inline bool complete_exchange(Fiber* wave, u32 count) {
  int line = std::min_element(wave, wave + count, [](auto& a, auto& b) { return a.position < b.position; })->position;
  if (line >= kAtBarrier) return false;
  Exchange result{};
  for (u32 lane = 0; lane < count; lane++) {
    if (wave[lane].position != line) continue;
    result.values[lane] = wave[lane].offered;
    result.active |= 1ull << lane;
  }
  for (u32 lane = 0; lane < count; lane++) {
    if (wave[lane].position != line) continue;
    wave[lane].received = result;
    wave[lane].position = kRunnable;
  }
  return true;
}

inline void run_block(std::vector<Fiber>& fibers) {
  for (bool at_barrier = true; at_barrier;) {
    for (u32 first = 0; first < fibers.size(); first += lanes) {
      u32 count = std::min<u32>(lanes, fibers.size() - first);
      do {
        for (current = &fibers[first]; current != &fibers[first] + count; current++)
          if (current->position == kRunnable) swapcontext(&scheduler, &current->context);
      } while (complete_exchange(&fibers[first], count));
    }
    at_barrier = false;
    for (Fiber& fiber : fibers) {
      if (fiber.position != kAtBarrier) continue;
      fiber.position = kRunnable;
      at_barrier = true;
    }
  }
}

inline u32 volume(dim3 size) { return size.x * size.y * size.z; }
inline dim3 coordinates(u32 index, dim3 size) {
  return {index % size.x, index / size.x % size.y, index / size.x / size.y};
}

inline void run_grid(Geometry shape, std::function<void()> body) {
  static char stacks[1024][1 << 16];
  geometry = shape;
  thread_body = body;
  std::vector<Fiber> fibers(volume(shape.block));
  for (u32 group = 0; group < volume(shape.grid); group++) {
    block_index = coordinates(group, shape.grid);
    for (u32 local = 0; local < fibers.size(); local++) {
      Fiber& fiber = fibers[local];
      fiber.index = coordinates(local, shape.block);
      fiber.local = local;
      fiber.position = kRunnable;
      getcontext(&fiber.context);
      fiber.context.uc_stack = {.ss_sp = stacks[local], .ss_size = sizeof stacks[0]};
      makecontext(&fiber.context, [] { thread_body(), wait_at(kEnded); }, 0);
    }
    run_block(fibers);
  }
}

}  // namespace host
