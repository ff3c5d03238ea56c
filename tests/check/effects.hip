// What checking does to a program beyond reporting. usage: effects CASE
#include <sys/resource.h>

#include "planted/harness.h"

__global__ void store(int* place) { *place = 42; }

__global__ void copy_one(int* out, const int* in) { *out = *in; }

void refused_write() {
  int on_host = 7;
  store<<<1, 1>>>(&on_host);
  MUST(hipDeviceSynchronize());
  printf("the host's variable holds %d\n", on_host);
}

void print_peak_mib() {
  MUST(hipDeviceSynchronize());
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\n", usage.ru_maxrss / 1024);
}

void little_of_much() {
  constexpr size_t kCount = size_t(16) << 30;
  int* memory = unwritten(kCount);
  for (size_t at = 0; at < kCount; at += kCount / 64) {
    store<<<1, 1>>>(memory + at);
    copy_one<<<1, 1>>>(memory + at + 1, memory + at);
  }
  print_peak_mib();
}

// Prints the peak after each of two equal runs of allocations, streams and launches.
void churn() {
  int turns = atoi(getenv("TURNS"));
  for (int turn = 1; turn <= 2 * turns; turn++) {
    int* memory;
    hipStream_t stream;
    MUST(hipStreamCreate(&stream));
    MUST(hipMalloc(&memory, turn % 16 ? 40'000 : 3'000'000));
    MUST(hipMemset(memory, 1, 8));
    store<<<1, 1, 0, turn % 256 ? nullptr : stream>>>(memory + 9'999);
    MUST(hipFree(memory));
    MUST(hipStreamDestroy(stream));
    if (turn % turns == 0) print_peak_mib();
  }
}

__global__ void add_one(int* values) { values[threadIdx.x] += 1; }

// As on a machine with a large BAR.
void zeros_from_host() {
  int* values = unwritten(64);
  memset(values, 0, 256);
  add_one<<<1, 64>>>(values);
  expect(values + 63, 1);
}

// The device has written the same page first. Pinned and managed memory always count as written.
void later_zeros_from_host() {
  int *device = unwritten(64), *pinned, *managed;
  MUST(hipHostMalloc(&pinned, 256));
  MUST(hipMallocManaged(&managed, 256));
  for (int* values : {device, pinned, managed}) {
    for (int turn = 0; turn < 2; turn++) {
      store<<<1, 1>>>(values + turn);
      MUST(hipDeviceSynchronize());
    }
    memset(values + 2, 0, 248);
    add_one<<<1, 64>>>(values);
    expect(values + 1, 43), expect(values + 63, 1);
  }
  MUST(hipHostFree(pinned));
  MUST(hipFree(managed));
}

// The host's read is no write.
void host_only_reads() {
  int* values = unwritten(64);
  store<<<1, 1>>>(values);
  MUST(hipDeviceSynchronize());
  printf("read %d\n", values[0]);
  add_one<<<1, 64>>>(values);
}

__global__ void count_bytes(unsigned char* bins) {
  __hip_atomic_fetch_add(bins + threadIdx.x % 2, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// The word that holds the two bins has one unwritten byte, and one beyond the allocation.
void byte_atomics() {
  auto* bins = unwritten<unsigned char>(3);
  MUST(hipMemset(bins, 0, 2));
  count_bytes<<<2, 30>>>(bins);
  expect<unsigned char>(bins + 1, 30);
}

__global__ void clear_by_reading(int* out) {
  int zero;
  asm volatile("ds_read_b32 %0, %1\n s_waitcnt lgkmcnt(0)" : "=v"(zero) : "v"(15 << 20));
  *out = zero + 1;
}

void zeros_from_beyond_shared() {
  int* out = zeros(1);
  clear_by_reading<<<1, 1>>>(out);
  expect(out, 1);
}

// The graph has two roots, and the second uses what the stream's earlier kernel writes, if `shares`.
template <bool shares, bool waits>
void two_roots() {
  int *first = zeros(64), *second = zeros(64), *other = zeros(64);
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t executable;
  MUST(hipStreamCreate(&stream));
  MUST(hipGraphCreate(&graph, 0));
  for (int* values : {first, second}) {
    void* arguments[] = {&values};
    hipKernelNodeParams kernel{dim3(64), nullptr, (void*)add_one, dim3(1), arguments, 0};
    hipGraphNode_t node;
    MUST(hipGraphAddKernelNode(&node, graph, nullptr, 0, &kernel));
  }
  MUST(hipGraphInstantiateWithFlags(&executable, graph, 0));
  MUST(hipDeviceSynchronize());
  store<<<1, 1, 0, stream>>>(shares ? second : other);
  if (waits) MUST(hipStreamSynchronize(stream));
  for (int turn = 0; turn < 2; turn++) MUST(hipGraphLaunch(executable, stream));
  expect(second, shares ? 44 : 2);
}
auto *roots_after_their_input = two_roots<true, false>, *roots_after_a_wait = two_roots<true, true>,
     *roots_after_other_work = two_roots<false, false>;

__global__ void watch_clock() {
  for (int ticks = 0; ticks < 1'000'000; ticks += wall_clock64() != 0) {}
}

void long_kernel() { watch_clock<<<1, 1>>>(); }

#define RUN_IF_NAMED(name) \
  if (!strcmp(words[1], #name)) return run(name)

int main(int, char** words) {
  RUN_IF_NAMED(refused_write);
  RUN_IF_NAMED(little_of_much);
  RUN_IF_NAMED(churn);
  RUN_IF_NAMED(zeros_from_host);
  RUN_IF_NAMED(later_zeros_from_host);
  RUN_IF_NAMED(host_only_reads);
  RUN_IF_NAMED(byte_atomics);
  RUN_IF_NAMED(zeros_from_beyond_shared);
  RUN_IF_NAMED(roots_after_their_input);
  RUN_IF_NAMED(roots_after_a_wait);
  RUN_IF_NAMED(roots_after_other_work);
  RUN_IF_NAMED(long_kernel);
  return 2;
}
