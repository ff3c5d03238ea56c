// usage: sizes CACHE_FOLDER [first]
// Launches each kernel with each of several sizes until the cache has code for just those, and checks every launch.
// `first` stops after one kernel and one size.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <vector>

constexpr int kBlock = 128, kThreads = 64 * kBlock, kInputs = 4 * kThreads;

struct Arguments {
  int width;
  const unsigned* bias;
  long long height;
};

#define BODY(name) \
  struct name { __host__ __device__ unsigned operator()(const unsigned* in, int id, int local, Arguments a) const; }; \
  __host__ __device__ inline unsigned name::operator()(const unsigned* in, int id, int local, Arguments a) const

BODY(Divisions) {
  unsigned any = in[id];
  return in[id / a.width * 3 + id % a.width % 7] + any / a.width + 3 * (any % a.width) + int(any) / a.width +
         5 * (int(any) % a.width);
}

BODY(WideDivisions) {
  long long rest = id, big = (long long)in[id] << (local % 2 * 9);
  return in[rest % a.height + rest / a.height % a.width] + big / a.height + (a.bias ? a.bias[local] : 0);
}

BODY(ShortLoops) {
  unsigned sum = 0;
  for (int i = local; i < a.width; i += kBlock) sum = 3 * sum + in[i + id / kBlock];
  for (int stride = 1; stride < a.height; stride *= 2)
    if (id < 8000) sum = 5 * sum + in[2 * local - (local & (stride - 1))];
  return sum;
}

BODY(Rows) {
  int row = id / 16 % 8, column = min(max(id % 16 + id / kBlock - 1, 0), a.width - 1);
  return local < a.height ? in[row * a.width + column] : 1;
}

template <typename Body> __global__ void apply(unsigned* out, const unsigned* in, Arguments arguments) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  out[id] = Body()(in, id, threadIdx.x, arguments);
}

const char* cache;
unsigned *in, *out;

long entries() {
  std::error_code not_made_yet;
  return std::distance(std::filesystem::directory_iterator(cache, not_made_yet), {});
}

template <typename Body> void launch(Arguments arguments) {
  apply<Body><<<kThreads / kBlock, kBlock>>>(out, in, arguments);
  if (hipDeviceSynchronize()) std::exit(1);
}

template <typename Body> void launch_and_check(Arguments arguments) {
  launch<Body>(arguments);
  for (int id = 0; id < kThreads; id++) {
    if (out[id] == Body()(in, id, id % kBlock, arguments)) continue;
    std::printf("%s: thread %d is wrong for %d and %lld\n", __PRETTY_FUNCTION__, id, arguments.width, arguments.height);
    std::exit(1);
  }
}

template <typename Body> void until_another_entry(Arguments arguments) {
  for (long before = entries(); entries() == before;)
    for (int turn = 0; turn < 20; turn++) launch<Body>(arguments);
  launch_and_check<Body>(arguments);
}

template <typename Body> void tailor(const std::vector<Arguments>& sizes) {
  launch_and_check<Body>(sizes[0]);
  for (Arguments arguments : sizes) until_another_entry<Body>(arguments);
  for (Arguments arguments : sizes) {
    launch_and_check<Body>(arguments);
    // Another address is no other size.
    arguments.bias += arguments.bias ? 8 : 0;
    launch_and_check<Body>(arguments);
    arguments.width++, arguments.height++;
    launch_and_check<Body>(arguments);
  }
}

int main(int argc, char** argv) {
  cache = argv[1];
  if (hipHostMalloc(&in, 4 * kInputs) || hipHostMalloc(&out, 4 * kThreads)) return 1;
  for (unsigned i = 0; i < kInputs; i++) in[i] = i % 5 ? i * 2654435761u : (1u << 31) - i % 3;
  std::vector<Arguments> sizes = {{7, nullptr, 33}, {56, in, 64}, {576, in, 320}};
  if (argc > 2) {
    // The profile comes first, then the general code.
    while (entries() < 3) launch_and_check<Divisions>(sizes[0]), until_another_entry<Divisions>(sizes[0]);
  } else {
    tailor<Divisions>(sizes), tailor<WideDivisions>(sizes), tailor<ShortLoops>(sizes), tailor<Rows>(sizes);
  }
  return std::puts("right") < 0;
}
