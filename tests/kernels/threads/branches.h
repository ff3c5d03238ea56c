// Divergent and uniform control flow. PUT inside a branch keeps it from becoming a select.
#pragma once
#include "../harness/cases.h"

CASE(nested_branches, 3, 100) {
  u32 r = t.random(), value = r;
  if (r & 1) {
    PUT(value *= 3);
    if (r & 2)
      PUT(value += 5);
    else if (r & 4)
      PUT(value ^= t.random(1));
  } else {
    if (r & 8) return;
    PUT(value >>= 2);
    if (blockIdx.x == 1) PUT(value -= 9);
  }
  PUT(value);
}

CASE(branch_that_no_lane_or_every_lane_takes, 2, 256) {
  u32 value = t.random();
  if (t.local >= 192) PUT(value += t.random(1));
  if (t.local < 64)
    PUT(value *= 7);
  else
    t.memory<u32>()[t.id] = value;
  if (t.local == 129) PUT(value = 1);
  if (t.local > 1000) t.memory<u32>()[value] = 0;
  PUT(value);
}

CASE(loop_with_divergent_count, 2, 130) {
  u32 value = t.random() % 1000 + 1, steps = 0;
  for (; value != 1; steps++) value = value % 2 ? 3 * value + 1 : value / 2;
  PUT(steps);
}

// Inside the loop the counter is the same in all active lanes. After it, it is not.
CASE(uniform_counter_leaves_divergent_loop, 2, 96) {
  u32 i = 0, last = 0, r = t.random();
#pragma nounroll
  for (; i < 200; i++) {
    last = t.input<u32>()[i];
    if ((last ^ r) % 16 == 0) break;
  }
  PUT(i);
  PUT(last);
  PUT(t.input<u32>()[i]);
  PUT(t.input<u32>()[i + t.id]);
}

// Likewise an index that is consecutive across lanes in the loop.
CASE(consecutive_index_leaves_divergent_loop, 2, 128) {
  const u32* cursor = t.input<u32>() + t.id;
  while (*cursor % 4) cursor += t.count;
  PUT(cursor[1]);
  t.memory<u32>()[cursor - t.input<u32>()] = t.id;
}

CASE(break_and_continue, 2, 77) {
  u32 sum = 0;
  for (u32 i = 0; i < 20; i++) {
    u32 r = t.random(i);
    if (r % 3 == 0) continue;
    if (r % 17 == 1) break;
    for (u32 j = 0; j < r % 7; j++) {
      if ((r >> j & 7) == 0) break;
      if (r >> j & 8) continue;
      sum = sum * 31 + j;
      t.memory<u32>()[t.id + j * t.count] = sum;
      if (sum % 61 == 0) goto done;
    }
    if (sum % 97 == 3) return;
    sum += i;
  }
  PUT(-sum);
done:
  PUT(sum);
}

CASE(flags_carried_around_a_loop, 2, 70) {
  bool seen = false, odd = false, previous = t.id % 2;
  for (u32 i = 0; i < t.random() % 9; i++) {
    bool now = t.random(i + 1) % 3 == 0;
    seen |= now && previous;
    odd ^= now;
    previous = now;
  }
  PUT(seen), PUT(odd), PUT(previous);
}

INLINE void choose(Thread& t, u32 selector) {
  u32 value = t.random(1);
  switch (selector % 9) {
    case 0: PUT(value += 1); [[fallthrough]];
    case 1: PUT(value *= 5); break;
    case 2: return;
    case 3:
    case 7: t.memory<u32>()[t.id] = value; break;
    case 5: value = t.random(2); break;
    default: PUT(value = ~value);
  }
  PUT(value);
}
CASE(divergent_switch, 2, 90) { choose(t, t.random()); }
CASE(uniform_switch, 18, 40) { choose(t, blockIdx.x); }

CASE(loop_with_two_entries, 2, 65) {
  u32 value = t.random(), turns = value % 6;
  if (value & 64) goto second;
first:
  PUT(value = value * 5 + 1);
second:
  PUT(value ^= value >> 3);
  if (turns--) goto first;
}

// A register that some lanes overwrite with a uniform or consecutive value, while the rest keep theirs.
CASE(partly_overwritten_index, 3, 128) {
  u32 uniform = blockIdx.x, consecutive = t.id, mixed = t.id;
  if (t.random() & 1) {
    PUT(t.id);
    uniform = blockIdx.x + 100, consecutive = t.id + 1000, mixed = 7;
  }
  PUT(t.input<u32>()[uniform]);
  PUT(t.input<u32>()[consecutive]);
  PUT(t.input<u32>()[mixed]);
}

CASE(long_loop, 1, 70) {
  u32 state = t.random();
  for (u32 i = 0; i < 20000 + t.id; i++) state = state * 1664525 + t.input<u32>()[state >> 20];
  PUT(state);
}
