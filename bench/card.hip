// Times the jobs of workloads.h on a large card. It builds as HIP, and with `nvcc -x cu`. Arguments choose jobs.
// Prints a line for each: name, median microseconds. Exits 1 if the outputs differ from the C loop's.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define API(name) hip##name
#else
#include <cuda_fp16.h>
#define API(name) cuda##name
#define __shfl_up(value, step) __shfl_up_sync(~0u, value, step)
#define __shfl_xor(value, step) __shfl_xor_sync(~0u, value, step)
#endif

#include "check.h"
#include "kernels.h"
#include "measure.h"

constexpr int kRounds = 11;
constexpr double kLeastMilliseconds = 3;

template <typename T> T* upload(const std::vector<T>& values) {
  T* buffer;
  CHECK(API(Malloc)(&buffer, sizeof(T) * values.size()));
  CHECK(API(Memcpy)(buffer, values.data(), sizeof(T) * values.size(), API(MemcpyHostToDevice)));
  return buffer;
}

void measure_on_card(const Workload& job) {
  Inputs in(job);
  std::vector<float> want(job.outputs), got(job.outputs);
  float *out = upload(got), *x = upload(in.x);
  unsigned* keys = upload(in.keys);
  // One job takes the card microseconds. No kernel reads the grid's z, so a deeper grid does it that many times.
  auto run = [&](unsigned times) {
    return milliseconds([&] {
      dim3 grid(job.grid[0], job.grid[1], times), block(job.block[0], job.block[1]);
      kernels.at(job.name)<<<grid, block>>>(out, x, keys, job.n);
      CHECK(API(GetLastError)());
      CHECK(API(DeviceSynchronize)());
    });
  };

  run(1);
  CHECK(API(Memcpy)(got.data(), out, sizeof(float) * job.outputs, API(MemcpyDeviceToHost)));
  job.loop(want.data(), in.x.data(), in.keys.data(), job.n);
  size_t wrong = count_wrong(got, want, job.is_exact);
  if (wrong > job.tolerated * job.outputs) {
    std::fprintf(stderr, "%s: %zu of %zu outputs are wrong\n", job.name, wrong, job.outputs);
    std::exit(1);
  }

  unsigned times = 1;
  while (std::min(run(times), run(times)) < kLeastMilliseconds) times *= 2;
  std::vector<double> rounds;
  for (int round = 0; round < kRounds; round++) rounds.push_back(run(times));
  std::sort(rounds.begin(), rounds.end());
  std::printf("%s %.3f\n", job.name, 1000 * rounds[kRounds / 2] / times);
  for (void* buffer : {(void*)out, (void*)x, (void*)keys}) CHECK(API(Free)(buffer));
}

int main(int argc, char** argv) {
  for (const Workload& job : workloads)
    if (argc == 1 || std::find(argv + 1, argv + argc, std::string(job.name)) != argv + argc) measure_on_card(job);
}
