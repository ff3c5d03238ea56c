// Loops in which each lane goes along a row of its own, which the CPU may run lane after lane.
#pragma once
#include "../harness/cases.h"

constexpr u32 kRowWords = 1024, kRowTurns = 40;

CASE(rows_are_summed, 1, 64) {
  u32 sum = t.id;
  if (t.random() % 3) {
#pragma nounroll
    for (u32 at = 0; at < kRowTurns; at++) sum = 3 * sum + t.input<u32>()[t.id * kRowWords + at];
  }
  PUT(sum);
}

CASE(rows_of_any_length_are_searched, 2, 48) {
  const u32* row = t.input<u32>() + t.id * (100 + gridDim.x);
  u32 most = 0, place = 0;
#pragma nounroll
  for (u32 at = 0; at < 30 + gridDim.x; at++)
    if (row[at] > most) most = row[at], place = at;
  PUT(most), PUT(place);
}

CASE(rows_are_scanned, 1, 64) {
  if (t.random() % 5 == 0) return;
  u32 sum = 0;
#pragma nounroll
  for (u32 at = 0; at < kRowTurns; at++) t.memory<u32>()[t.id * kRowWords + at] = sum += t.input<u32>()[t.id * kRowWords + at];
  PUT(sum);
}

__global__ void copy_rows_in_step(const u32* from, u32* to) {
#pragma nounroll
  for (u32 at = 0; at < kRowTurns; at++) {
    to[threadIdx.x * kRowWords + at] = 3 * from[threadIdx.x * kRowWords + at] + threadIdx.x + 1;
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "wavefront");
    __builtin_amdgcn_wave_barrier();
  }
}

// At some distances a lane reads what another has stored, or is yet to store.
SCENARIO(rows_that_meet_stay_in_step) {
  constexpr i32 kRow = kRowWords, kLanes = 32, kTurns = kRowTurns, kStart = (kLanes + 1) * kRow;
  for (i32 rows : {0, 1, -1, kLanes - 1, 1 - kLanes, kLanes})
    for (i32 words : {0, 1, -1, kTurns - 1, 1 - kTurns, kTurns, -kTurns}) {
      i32 source = kStart + rows * kRow + words;
      DeviceArray<u32> memory(3 * kStart + kRow);
      copy_rows_in_step<<<1, kLanes>>>(memory.data + source, memory.data + kStart);
      std::vector<u32> want(memory.size);
      for (i32 at = 0; at < kTurns; at++) {
        u32 loaded[kLanes];
        for (i32 lane = 0; lane < kLanes; lane++) loaded[lane] = want[source + lane * kRow + at];
        for (i32 lane = 0; lane < kLanes; lane++) want[kStart + lane * kRow + at] = 3 * loaded[lane] + lane + 1;
      }
      EXPECT_EQ(memory.read() == want, true);
    }
}
