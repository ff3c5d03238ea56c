// Checks and times the jobs on one kind of device. Prints a line for each: name, kernel ms, loop ms.
#pragma once
#include <chrono>
#include <cstdio>
#include <cstring>
#include <random>
#include <string>

#include "workloads.h"

struct Inputs {
  std::vector<float> x;
  std::vector<unsigned> keys;

  explicit Inputs(const Workload& job) : x(job.floats + 1), keys(job.keys + 1) {
    std::mt19937 random(1);
    for (float& value : x) value = random() % (1 << 20) / float(1 << 20);
    for (unsigned& key : keys) key = random();
    if (job.prepare) job.prepare(keys.data(), job.n);
  }
};

template <typename F> double milliseconds(F work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

inline size_t count_wrong(const std::vector<float>& got, const std::vector<float>& want, bool is_exact) {
  size_t wrong = 0;
  for (size_t i = 0; i < want.size(); i++)
    wrong += is_exact ? std::memcmp(&got[i], &want[i], 4) != 0
                      : !(std::fabs(got[i] - want[i]) <= 1e-3f * std::fabs(want[i]));
  return wrong;
}

// `Device(job, inputs)` uploads; its `run()` launches and waits; its `read()` gives the outputs.
// Arguments choose jobs by name.
template <typename Device> int measure(int argc, char** argv) {
  bool all_right = true;
  for (const Workload& job : workloads) {
    if (argc > 1 && std::find(argv + 1, argv + argc, std::string(job.name)) == argv + argc) continue;
    Inputs in(job);
    std::vector<float> want(job.outputs);
    Device device(job, in);
    auto loop = [&] { job.loop(want.data(), in.x.data(), in.keys.data(), job.n); };
    device.run(), loop();
    std::vector<float> got = device.read();
    size_t wrong = count_wrong(got, want, job.is_exact);
    if (wrong > job.tolerated * job.outputs) {
      std::fprintf(stderr, "%s: %zu of %zu outputs are wrong\n", job.name, wrong, job.outputs);
      all_right = false;
      continue;
    }
    double kernel_ms = INFINITY, loop_ms = INFINITY;
    for (int run = 0; run < 7; run++) kernel_ms = std::min(kernel_ms, milliseconds([&] { device.run(); }));
    for (int run = 0; run < 7; run++) loop_ms = std::min(loop_ms, milliseconds(loop));
    std::printf("%s %.4f %.4f\n", job.name, kernel_ms, loop_ms);
    std::fflush(stdout);
  }
  return all_right ? 0 : 1;
}
