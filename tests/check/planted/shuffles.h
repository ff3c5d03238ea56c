// Shuffles from lanes that are inactive. Most twins read such lanes too, and make no use of what they get.

#ifndef __NVCC__

template <bool bug>
__global__ void minimum_after_return(int* out, const int* in, int n) {
  if (threadIdx.x >= n) return;
  int least = in[threadIdx.x];
  for (int step = 16; step > 0; step /= 2) {
    int other = __shfl_down(least, step);  // <- minimum_after_return
    if (bug || threadIdx.x + step < n) least = min(least, other);
  }
  if (threadIdx.x == 0) *out = least;  // <- minimum_after_return
}
CASE(minimum_after_return, "inactive-lane") { minimum_after_return<bug><<<1, 32>>>(zeros(1), zeros(20), 20); }

template <bool bug>
__global__ void broadcast_in_branch(int* out, const int* in, int leader) {
  int value = in[threadIdx.x], leaders = 0;
  if (!bug) leaders = __shfl(value, leader);
  if (threadIdx.x == leader) return;
  if (bug) leaders = __shfl(value, leader);  // <- broadcast_in_branch
  out[threadIdx.x] = leaders;  // <- broadcast_in_branch
}
CASE(broadcast_in_branch, "inactive-lane") { broadcast_in_branch<bug><<<1, 32>>>(zeros(32), zeros(32), 3); }

// The block's last wave is not full. The twin's other lanes branch on what they read, and are not asked for a result.
template <bool bug>
__global__ void partial_wave(float* out, const float* in) {
  __shared__ float greatest[3];
  int lane = threadIdx.x % 32, width = bug || threadIdx.x < 64 ? 32 : 16;
  float most = in[threadIdx.x];
  for (int step = width / 2; step > 0; step /= 2) {
    float other = __shfl_down(most, step, 32);  // <- partial_wave
    most = fmaxf(most, other);
    if (most > 100) most = sinf(most);
  }
  if (lane == 0) greatest[threadIdx.x / 32] = most;
  __syncthreads();
  if (threadIdx.x < 3) out[threadIdx.x] = greatest[threadIdx.x];  // <- partial_wave
}
CASE(partial_wave, "inactive-lane") { partial_wave<bug><<<1, 80>>>(zeros<float>(3), zeros<float>(80)); }

template <bool bug>
__global__ void last_of_run(int* ends, const int* keys, int n) {
  if (threadIdx.x >= n) return;
  int key = keys[threadIdx.x];
  int next = __shfl_down(key, 1);  // <- last_of_run
  if (next == key && (bug || threadIdx.x + 1 < n)) ends[threadIdx.x] = 0;  // <- last_of_run
}
CASE(last_of_run, "inactive-lane") { last_of_run<bug><<<1, 32>>>(zeros(20), zeros(20), 20); }

// Without bound control, a lane whose source is inactive keeps the first argument.
template <bool bug>
__global__ void row_minimum(int* out, const int* in, int n) {
  if (threadIdx.x >= n) return;
  constexpr int kRowShiftLeft = 0x101;
  int own = in[threadIdx.x];
  int next = __builtin_amdgcn_update_dpp(own, own, kRowShiftLeft, 15, 15, bug);
  out[threadIdx.x] = min(own, next);  // <- row_minimum
}
CASE(row_minimum, "inactive-lane") { row_minimum<bug><<<1, 32>>>(zeros(10), zeros(10), 10); }

__global__ void stale_lane(int* out, const int* in, int n, int last) {
  if (threadIdx.x >= n) return;
  int total = __builtin_amdgcn_readlane(in[threadIdx.x], last);  // <- stale_lane
  out[threadIdx.x] = total;  // <- stale_lane
}
CASE(stale_lane, "inactive-lane") { stale_lane<<<1, 32>>>(zeros(20), zeros(20), 20, bug ? 31 : 19); }

// A card gives 0 for the missing lanes, so this is only a warning by default. The twin is a scan, which looks backwards.
template <bool bug>
__global__ void sum_after_return(float* out, const float* in, int n) {
  if (threadIdx.x >= n) return;
  float sum = in[threadIdx.x];
  for (int step = 1; step < 32; step *= 2) {
    if (bug) sum += __shfl_down(sum, step);  // <- sum_after_return
    if (!bug) sum += __shfl_up(sum, step) * (threadIdx.x >= step);
  }
  out[threadIdx.x] = __shfl(sum, bug ? 0 : n - 1);  // <- sum_after_return
}
CASE(sum_after_return, "inactive-lane") { sum_after_return<bug><<<1, 32>>>(zeros<float>(20), zeros<float>(20), 20); }

// The twin's votes are AMD's own, which ask for zeros from the missing lanes.
template <bool bug>
__global__ void vote_by_hand(int* out, const int* in) {
  int agrees = in[threadIdx.x] == 0;
  for (int step = 16; bug && step > 0; step /= 2) agrees &= __shfl_xor(agrees, step);  // <- vote_by_hand
  if (!bug) agrees = __syncthreads_and(agrees) + __syncthreads_or(agrees) + __syncthreads_count(agrees);
  out[threadIdx.x] = agrees;  // <- vote_by_hand
}
CASE(vote_by_hand, "inactive-lane") { vote_by_hand<bug><<<1, 86>>>(zeros(86), zeros(86)); }

#endif
