// The kernels of kernels.hip for PoCL: the same split into work-items, in the forms that it vectorises best.
// Pointers do not alias, sizes of groups are fixed and short loops are unrolled.
// Where a grid fits its job exactly, the bounds checks, which stop its vectoriser, are left out.
// PoCL 3 has no shuffles, so local memory stands in for them.
#include "formulas.h"

#define KERNEL(name, width, height)                                          \
  kernel __attribute__((reqd_work_group_size(width, height, 1))) void name( \
      global float* restrict out, global const float* restrict x, global const uint* restrict keys, int n)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)

KERNEL(saxpy, 256, 1) {
  size_t i = get_global_id(0);
  out[i] += 2.5f * x[i];
}

KERNEL(mandelbrot, 256, 1) { out[get_global_id(0)] = escape_time(get_global_id(0)); }

// An index that is declared anew after each barrier is not kept in an array for each work-item. That is worth 6 times here.
#define STEP(work)           \
  {                          \
    int l = get_local_id(0); \
    work;                    \
  }                          \
  SYNC;
#define HALVE(step, add) STEP(if (l < step) add(step))
#define TREE(add) \
  HALVE(128, add) HALVE(64, add) HALVE(32, add) HALVE(16, add) HALVE(8, add) HALVE(4, add) HALVE(2, add) HALVE(1, add)
#define ADD_SUMS(step) sums[l] += sums[l + step]

KERNEL(reduce, 256, 1) {
  local float sums[256];
  sums[get_local_id(0)] = x[get_global_id(0)];
  SYNC;
  TREE(ADD_SUMS)
  if (get_local_id(0) == 0) out[get_group_id(0)] = sums[0];
}

KERNEL(sgemm, 16, 16) {
  local float left[16][16], right[16][16];
  float sum = 0;
  for (size_t first = 0; first < n; first += 16) {
    left[get_local_id(1)][get_local_id(0)] = x[get_global_id(1) * n + first + get_local_id(0)];
    right[get_local_id(1)][get_local_id(0)] = x[(n + first + get_local_id(1)) * n + get_global_id(0)];
    SYNC;
#pragma unroll
    for (int k = 0; k < 16; k++) sum += left[get_local_id(1)][k] * right[k][get_local_id(0)];
    SYNC;
  }
  out[get_global_id(1) * n + get_global_id(0)] = sum;
}

KERNEL(convolution, 32, 8) {
  size_t column = get_global_id(0), row = get_global_id(1), side = n;
  float sum = 0;
#pragma unroll
  for (size_t tap = 0; tap < 25; tap++) sum += x[side * side + tap] * x[(row + tap / 5) * side + column + tap % 5];
  out[row * (side - 4) + column] = sum;
}

KERNEL(histogram, 256, 1) {
  local uint counts[256];
  counts[get_local_id(0)] = 0;
  SYNC;
  size_t share = n / get_num_groups(0);
  global const uchar* bytes = (global const uchar*)keys + get_group_id(0) * share;
  for (size_t first = 0; first < share; first += 256) atomic_inc(&counts[bytes[first + get_local_id(0)]]);
  SYNC;
  atomic_add((global uint*)out + get_local_id(0), counts[get_local_id(0)]);
}

#define SCAN_STEP(from, to, step) \
  STEP(if (l < 256 - step) to[l + step] = from[l + step] + from[l]; if (l < step) to[l] = from[l])

KERNEL(scan, 256, 1) {
  local float a[256], b[256];
  a[get_local_id(0)] = x[get_global_id(0)];
  SYNC;
  SCAN_STEP(a, b, 1) SCAN_STEP(b, a, 2) SCAN_STEP(a, b, 4) SCAN_STEP(b, a, 8)
  SCAN_STEP(a, b, 16) SCAN_STEP(b, a, 32) SCAN_STEP(a, b, 64) SCAN_STEP(b, a, 128)
  out[get_global_id(0)] = a[get_local_id(0)];
}

KERNEL(sparse, 256, 1) {
  size_t row = get_global_id(0);
  float sum = 0;
  for (size_t at = keys[row]; at < keys[row + 1]; at++) sum += x[n + at] * x[keys[n + 1 + at]];
  out[row] = sum;
}

KERNEL(sort_step, 256, 1) {
  size_t pair = get_global_id(0), i = 2 * pair - (pair & (n - 1));
  float a = x[i], b = x[i + n];
  bool swap = (a > b) == !(i & 1024);
  out[i] = swap ? b : a, out[i + n] = swap ? a : b;
}

#define ADD_BOTH(step) (ADD_SUMS(step), squares[l] += squares[l + step])

// Rows are 1024 long, which lets the loops over a row unroll.
KERNEL(layer_norm, 256, 1) {
  local float sums[256], squares[256];
  x += get_group_id(0) * 1024, out += get_group_id(0) * 1024;
  float sum = 0, square = 0;
#pragma unroll
  for (size_t first = 0; first < 1024; first += 256) {
    float value = x[first + get_local_id(0)];
    sum += value, square += value * value;
  }
  sums[get_local_id(0)] = sum, squares[get_local_id(0)] = square;
  SYNC;
  TREE(ADD_BOTH)
  float mean = sums[0] / 1024, scale = 1 / sqrt(squares[0] / 1024 - mean * mean + 1e-5f);
#pragma unroll
  for (size_t first = 0; first < 1024; first += 256)
    out[first + get_local_id(0)] = (x[first + get_local_id(0)] - mean) * scale + 4;
}

KERNEL(strided, 256, 1) {
  size_t i = get_global_id(0);
  out[i] = x[3 * i] * x[3 * i] + x[3 * i + 1] * x[3 * i + 1] + x[3 * i + 2] * x[3 * i + 2];
}

KERNEL(transpose, 32, 8) {
  local float tile[32][33];
  size_t left = get_group_id(0) * 32, top = get_group_id(1) * 32;
#pragma unroll
  for (size_t i = 0; i < 32; i += 8)
    tile[i + get_local_id(1)][get_local_id(0)] = x[(top + i + get_local_id(1)) * n + left + get_local_id(0)];
  SYNC;
#pragma unroll
  for (size_t i = 0; i < 32; i += 8)
    out[(left + i + get_local_id(1)) * n + top + get_local_id(0)] = tile[get_local_id(0)][i + get_local_id(1)];
}

KERNEL(black_scholes, 256, 1) {
  size_t i = get_global_id(0);
  out[i] = call_price(x[i], x[n + i], x[2 * n + i]);
}

KERNEL(n_body, 128, 1) {
  local float others[4 * 128];
  size_t i = get_global_id(0);
  float own_x = x[4 * i], own_y = x[4 * i + 1], own_z = x[4 * i + 2], sum = 0;
  for (size_t first = 0; first < n; first += 128) {
#pragma unroll
    for (size_t part = 0; part < 4 * 128; part += 128) others[part + get_local_id(0)] = x[4 * first + part + get_local_id(0)];
    SYNC;
    // The barrier puts the loop over work-items innermost, where it vectorises.
    for (size_t j = 0; j < 4 * 128; j += 4) {
      sum += potential(own_x - others[j], own_y - others[j + 1], own_z - others[j + 2], others[j + 3]);
      SYNC;
    }
  }
  out[i] = sum;
}

KERNEL(blur, 16, 16) {
  int column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
#pragma unroll
  for (int tap = 0; tap < 9; tap++) sum += x[clamp(row + tap / 3 - 1, 0, n - 1) * n + clamp(column + tap % 3 - 1, 0, n - 1)];
  out[row * n + column] = sum / 9;
}

KERNEL(particles, 256, 1) {
  advance((global Particle*)out + get_global_id(0), (global const Particle*)x + get_global_id(0));
}

KERNEL(grey, 16, 16) {
  size_t column = get_global_id(0), row = get_global_id(1);
  if (row >= n || column >= n) return;
  global const uchar* pixel = (global const uchar*)keys + 3 * (row * n + column);
  ((global uchar*)out)[row * n + column] = brightness(pixel[0], pixel[1], pixel[2]);
}

KERNEL(max_pool, 256, 1) {
  int i = get_global_id(0), side = n / 2;
  int column = i % side, row = i / side % side, plane = i / side / side;
  global const float* corner = x + (plane * n + 2 * row) * n + 2 * column;
  out[i] = fmax(fmax(corner[0], corner[1]), fmax(corner[n], corner[n + 1]));
}

KERNEL(broadcast_add, 128, 1) {
  long side = n, size = side / 8 * side * side;
  for (long i = get_global_id(0); i < size; i += get_global_size(0)) {
    long column = i % side, row = i / side % side, plane = i / side / side % (side / 8);
    out[i] = x[(plane * side + row) * side + column] + x[size + plane * side + column];
  }
}

KERNEL(embedding, 256, 1) {
  int i = get_global_id(0);
  out[i] = x[(size_t)(keys[i / n] % kTokens) * n + i % n];
}

KERNEL(take, 256, 1) { out[get_global_id(0)] = x[keys[get_global_id(0)] % kTableSize]; }

KERNEL(segment_sum, 256, 1) {
  volatile global uint* sum = (global uint*)out + keys[get_global_id(0)] % kSegments;
  uint old;
  do old = *sum;
  while (atomic_cmpxchg(sum, old, as_uint(as_float(old) + x[get_global_id(0)])) != old);
}

#define KEEP_MOST(step) sums[l] = fmax(sums[l], sums[l + step])

KERNEL(softmax, 256, 1) {
  local float sums[256];
  x += get_group_id(0) * n, out += get_group_id(0) * n;
  STEP(float most = -INFINITY; for (int i = 0; i < n; i += 256) most = fmax(most, x[i + l]); sums[l] = most)
  TREE(KEEP_MOST)
  float most = sums[0];
  SYNC;
  STEP(float sum = 0; for (int i = 0; i < n; i += 256) sum += out[i + l] = exp(x[i + l] - most); sums[l] = sum)
  TREE(ADD_SUMS)
  for (size_t first = 0; first < n; first += 256) out[first + get_local_id(0)] /= sums[0];
}

KERNEL(rope, 32, 8) {
  int pair = get_local_id(0), token = get_group_id(0) * 8 + get_local_id(1), i = token * n + 2 * pair;
  rotate_pair(out + i, x[i], x[i + 1], token % 256 * pow(0.75f, (float)pair));
}

KERNEL(half_silu, 256, 1) {
  size_t i = get_global_id(0);
  out[i] = gated(vload_half(i, (global const half*)keys), vload_half(n + i, (global const half*)keys));
}

KERNEL(quantised_gemv, 32, 2) {
  local float sums[64];
  global const char *vector = (global const char*)keys, *row = vector + (get_group_id(0) + 1) * n * 34;
  int item = get_local_id(1) * 32 + get_local_id(0);
  float sum = 0;
  for (int at = item / 4 * 34; at < n * 34; at += 16 * 34) {
    int8 terms = convert_int8(vload8(item % 4, row + at + 2)) * convert_int8(vload8(item % 4, vector + at + 2));
    int4 pairs = terms.lo + terms.hi;
    float scale = vload_half(0, (global const half*)(row + at)) * vload_half(0, (global const half*)(vector + at));
    sum += scale * (pairs.x + pairs.y + pairs.z + pairs.w);
  }
  sums[item] = sum;
  SYNC;
  if (item != 0) return;
  for (int other = 1; other < 64; other++) sum += sums[other];
  out[get_group_id(0)] = sum;
}

KERNEL(quantise, 256, 1) {
  local float scales[8];
  size_t i = get_global_id(0);
  global char* block = (global char*)out + i / 32 * 34;
  if (i % 32 == 0) {
    float most = 0;
    for (int at = 0; at < 32; at++) most = fmax(most, fabs(x[i + at]));
    vstore_half(scales[i / 32 % 8] = most / 127, 0, (global half*)block);
  }
  SYNC;
  block[2 + i % 32] = round(x[i] / scales[i / 32 % 8]);
}

KERNEL(row_gemv, 128, 1) {
  size_t row = get_global_id(0);
  float sum = 0;
  for (size_t k = 0; k < n; k++) sum += x[(row + 1) * n + k] * x[k];
  out[row] = sum;
}

KERNEL(tiled_gemm, 16, 16) {
  local float left[8][64], right[8][64];
  size_t top = get_group_id(1) * 64, first = get_group_id(0) * 64;
  float sums[16] = {0};
  for (size_t depth = 0; depth < n; depth += 8) {
#pragma unroll
    for (size_t part = 0; part < 512; part += 256) {
      size_t at = part + get_local_id(1) * 16 + get_local_id(0);
      left[at % 8][at / 8] = x[(top + at / 8) * n + depth + at % 8];
      right[at / 64][at % 64] = x[(n + depth + at / 64) * n + first + at % 64];
    }
    SYNC;
#pragma unroll
    for (int step = 0; step < 128; step++)
      sums[step % 16] += left[step / 16][get_local_id(1) + step / 4 % 4 * 16] * right[step / 16][get_local_id(0) + step % 4 * 16];
    SYNC;
  }
#pragma unroll
  for (int at = 0; at < 16; at++) out[(top + get_local_id(1) + at / 4 * 16) * n + first + get_local_id(0) + at % 4 * 16] = sums[at];
}

KERNEL(butterflies, 256, 1) {
  local float values[512];
  x += get_group_id(0) * n, out += get_group_id(0) * n;
  STEP(values[l] = x[l]; values[l + 256] = x[l + 256])
  for (int stride = 1; stride < n; stride *= 2) {
    int i = 2 * get_local_id(0) - (get_local_id(0) & (stride - 1));
    float a = values[i], b = values[i + stride];
    values[i] = a + b, values[i + stride] = a - b;
    SYNC;
  }
  STEP(out[l] = values[l]; out[l + 256] = values[l + 256])
}
