// Operations across the lanes of a wave. A barrier after a divergent part tells the host's model that the lanes have
// met again.
#pragma once
#include "../harness/cases.h"

// On RDNA a shuffle cannot cross between the halves of a 64-lane wave, so those builds shuffle within 32.
#ifdef WAVE64
INLINE int reach() { return 32; }
#else
INLINE int reach() { return wave_size(); }
#endif

template <typename T> INLINE void shuffles(Thread& t) {
  T value = t.input<T>()[t.id];
  PUT(__shfl(value, 5, reach()));
  PUT(__shfl(value, int(t.random(3) % reach()), reach()));
  PUT(__shfl(value, int(blockIdx.x) + 2, 8));
  PUT(__shfl_up(value, 3, reach()));
  PUT(__shfl_up(value, 1, 16));
  PUT(__shfl_down(value, 17, reach()));
  PUT(__shfl_down(value, 2, 4));
  PUT(__shfl_xor(value, 1));
  PUT(__shfl_xor(value, reach() / 2));
}
CASE(shuffles_u32, 2, 128) { shuffles<u32>(t); }
CASE(shuffles_u64, 2, dim3(16, 8)) { shuffles<u64>(t); }

CASE(wave_sum_and_scan, 2, 192) {
  u32 sum = t.random(), scan = sum;
  for (u32 step = 1; step < reach(); step *= 2) {
    sum += __shfl_xor(sum, int(step));
    u32 below = __shfl_up(scan, step, reach());
    if (__lane_id() % reach() >= step) scan += below;
  }
  PUT(sum), PUT(scan);
}

CASE(votes_in_partial_waves, 3, 107) {
  u64 mask = __ballot(t.random() % 3 == 0);
  PUT(mask);
  PUT(u64(__ballot(1)));
  PUT(__any(t.id == 140) != 0);
  PUT(__all(t.id != 106) != 0);
  PUT(__builtin_popcountll(mask & ((1ull << __lane_id()) - 1)));
  PUT(NATIVE(__builtin_amdgcn_mbcnt_hi(mask >> 32, __builtin_amdgcn_mbcnt_lo(mask, 3)),
             3u + __builtin_popcountll(mask & ((1ull << __lane_id()) - 1))));
}

INLINE u32 first_active(u32 value) { return __shfl(value, __builtin_ctzll(__ballot(1))); }

CASE(votes_under_divergence, 2, 128) {
  u32 r = t.random();
  if (r % 3) {
    PUT(u64(__ballot(1)));
    PUT(__all(r % 3) != 0);
    if (r & 16) PUT(u64(__ballot(r & 32)));
  }
  __syncthreads();
  if (r % 5 == 0 || t.local % 32 == 31) PUT(NATIVE(u32(__builtin_amdgcn_readfirstlane(r)), first_active(r)));
  __syncthreads();
  PUT(NATIVE(u32(__builtin_amdgcn_readlane(r, blockIdx.x + 20)), __shfl(r, int(blockIdx.x) + 20)));
}

CASE(votes_in_a_divergent_loop, 2, 100) {
  u64 history = 0;
  for (u32 turn = 0; turn < t.random() % 6; turn++) history = history * 3 + __ballot(1);
  PUT(history);
}

// Takes the value of lane `source`. Where that is negative or inactive, gives zero or keeps `old`.
INLINE u32 move_from(int source, u32 old, u32 value, u32 rows, u32 banks, bool zero) {
  u32 lane = __lane_id();
  u64 active = __ballot(1);
  bool valid = source >= 0 && active >> source & 1;
  u32 moved = __shfl(value, valid ? source : int(lane));
  if (!(rows >> lane / 16 & 1) || !(banks >> lane / 4 % 4 & 1)) return old;
  return valid ? moved : zero ? 0 : old;
}

#define DPP(available, control, source, rows, banks, zero)                                               \
  t.put(old ^ WHERE(available, u32(__builtin_amdgcn_update_dpp(old, value, control, rows, banks, zero)), \
                    move_from(source, old, value, rows, banks, zero)),                                   \
        "dpp " #control " from " #source, 0)

INLINE void row_moves(Thread& t) {
  u32 value = t.random(), old = t.random(1);
  int lane = __lane_id(), row = lane & ~15, place = lane & 15;
  DPP(true, 0x1b, lane ^ 3, 15, 15, false);
  DPP(true, 0xaa, (lane & ~3) + 2, 15, 15, true);
  DPP(true, 0x103, place < 13 ? lane + 3 : -1, 15, 15, false);
  DPP(true, 0x111, place >= 1 ? lane - 1 : -1, 15, 15, true);
  DPP(true, 0x114, place >= 4 ? lane - 4 : -1, 0b1010, 0b0110, false);
  DPP(true, 0x125, row + ((place - 5) & 15), 15, 15, false);
  DPP(true, 0x140, row + 15 - place, 0b0101, 15, true);
  DPP(true, 0x141, lane ^ 7, 15, 0b1001, false);
  DPP(kGeneration >= 10, 0x159, row + 9, 15, 15, false);
  DPP(kGeneration >= 10, 0x166, lane ^ 6, 15, 15, false);
}
CASE(dpp_rows, 2, 128) { row_moves(t); }
CASE(dpp_rows_with_inactive_lanes, 2, 100) {
  if (t.random(2) % 4) row_moves(t);
}

CASE(dpp_whole_wave, 2, 128) {
  u32 value = t.random(), old = t.random(1);
  int lane = __lane_id(), last = wave_size() - 1;
  if (reach() != 64) return PUT(value);
  DPP(kGeneration == 9, 0x130, lane < last ? lane + 1 : -1, 15, 15, false);
  DPP(kGeneration == 9, 0x134, (lane + 1) & last, 15, 15, false);
  DPP(kGeneration == 9, 0x138, lane - 1, 15, 15, true);
  DPP(kGeneration == 9, 0x13c, (lane - 1) & last, 15, 15, false);
  DPP(kGeneration == 9, 0x142, (lane & ~15) - 1, 0b1010, 15, false);
  DPP(kGeneration == 9, 0x143, 31, 0b1100, 15, false);
}

CASE(permutes, 2, 128) {
  u32 value = t.random();
  int lane = __lane_id(), half = lane & 32;
  constexpr u64 picks = 0x3c05a1f7e29b4d86;
  int pick = picks >> lane % 16 * 4 & 15;
  PUT(NATIVE(u32(__builtin_amdgcn_ds_swizzle(value, 0x1f | 5 << 10)), __shfl(value, lane ^ 5)));
  PUT(NATIVE(u32(__builtin_amdgcn_ds_swizzle(value, 0x18 | 3 << 5)), __shfl(value, (lane & ~7) | 3)));
  PUT(NATIVE(u32(__builtin_amdgcn_ds_swizzle(value, 0x801b)), __shfl(value, lane ^ 3)));
  PUT(NATIVE(u32(__builtin_amdgcn_ds_permute(4 * (half + (lane + 5) % 32), value)),
             __shfl(value, half + (lane + 27) % 32)));
  PUT(WHERE(kGeneration >= 10, u32(__builtin_amdgcn_mov_dpp8(value, 076543210 ^ 022222222)), __shfl(value, lane ^ 2)));
  PUT(WHERE(kGeneration >= 10, u32(__builtin_amdgcn_permlane16(0, value, u32(picks), picks >> 32, false, false)),
            __shfl(value, (lane & ~15) + pick)));
  PUT(WHERE(kGeneration >= 10, u32(__builtin_amdgcn_permlanex16(0, value, u32(picks), picks >> 32, false, false)),
            __shfl(value, ((lane & ~15) ^ 16) + pick)));
}

// Lanes exchange through shared memory with no barrier instruction between them.
CASE(exchange_within_a_wave, 2, 128) {
  SHARED u32 mail[128];
  u32 value = t.random();
  for (u32 step = 1; step < 32; step *= 2) {
    mail[t.local] = value;
    NATIVE(__syncwarp(), (void)__ballot(1));
    value = value * 3 + mail[t.local ^ step];
    NATIVE(__syncwarp(), (void)__ballot(1));
  }
  PUT(value);
}
