// Takes the processor time of the runtime's books at a size and at a tenth of it. Linear cost gives a ratio of 10.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <ctime>
#include <vector>

#include "check.h"

void graph(int nodes) {
  void* memory;
  hipStream_t stream;
  hipGraph_t captured, clone;
  hipGraphExec_t executable;
  CHECK(hipMalloc(&memory, 4));
  CHECK(hipStreamCreate(&stream));
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int node = 0; node < nodes; node++) CHECK(hipMemsetAsync(memory, node, 4, stream));
  CHECK(hipStreamEndCapture(stream, &captured));
  CHECK(hipGraphClone(&clone, captured));
  CHECK(hipGraphInstantiateWithFlags(&executable, clone, 0));
  CHECK(hipGraphLaunch(executable, stream));
  CHECK(hipGraphExecDestroy(executable));
  CHECK(hipGraphDestroy(clone));
  CHECK(hipGraphDestroy(captured));
  CHECK(hipStreamDestroy(stream));
  CHECK(hipFree(memory));
}

void allocations(int count) {
  std::vector<void*> all(count);
  for (int index = 0; index < count; index++) CHECK(hipMalloc(&all[index], 1 + index % 1000));
  // Every other one first, which leaves the most holes.
  for (int first : {0, 1})
    for (int index = first; index < count; index += 2) CHECK(hipFree(all[index]));
}

void streams(int count) {
  int* memory;
  std::vector<hipStream_t> all(count);
  CHECK(hipMalloc(&memory, count * sizeof(int)));
  for (auto& stream : all) CHECK(hipStreamCreate(&stream));
  for (int index = 0; index < count; index++) CHECK(hipMemsetAsync(memory + index, 1, sizeof(int), all[index]));
  CHECK(hipDeviceSynchronize());
  for (auto& stream : all) CHECK(hipStreamDestroy(stream));
  CHECK(hipFree(memory));
}

double best_milliseconds(void (*work)(int), int size) {
  double best = 1e9;
  for (int round = 0; round < 3; round++) {
    std::clock_t start = std::clock();
    work(size);
    best = std::min(best, 1e3 * (std::clock() - start) / CLOCKS_PER_SEC);
  }
  return best;
}

void compare(const char* what, void (*work)(int), int size) {
  double tenth = best_milliseconds(work, size / 10), whole = best_milliseconds(work, size);
  std::printf("%7d %-12s %8.1f ms; a tenth %7.1f ms; ratio %4.1f\n", size, what, whole, tenth, whole / tenth);
}

int main() {
  compare("graph nodes", graph, 100'000);
  compare("allocations", allocations, 1'000'000);
  compare("streams", streams, 1'000);
}
