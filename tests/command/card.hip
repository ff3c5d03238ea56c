// What a real card does differently from AMD's or from the CPU. The argument chooses the check.

#include <hip/hip_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

#define CHECK(call)                                         \
  if (hipError_t error = (call)) {                          \
    std::printf("%s: %s\n", #call, hipGetErrorName(error)); \
    std::exit(1);                                           \
  }
#define EXPECT(condition)                   \
  if (!(condition)) {                       \
    std::printf("wrong: %s\n", #condition); \
    std::exit(1);                           \
  }

template <typename T> T* zeroed(size_t count) {
  T* values;
  CHECK(hipMallocManaged(&values, count * sizeof(T)));
  CHECK(hipMemset(values, 0, count * sizeof(T)));
  CHECK(hipDeviceSynchronize());
  return values;
}

// They need the above.
#include "card/products.h"
#include "card/shortcuts.h"

__global__ void number_rows(unsigned* rows) { rows[blockIdx.y] = blockIdx.y; }

// The card's own grids have 65,535 rows.
void tall_grid() {
  unsigned* rows = zeroed<unsigned>(65536);
  number_rows<<<dim3(1, 65536), 1>>>(rows);
  CHECK(hipDeviceSynchronize());
  for (unsigned row = 0; row < 65536; row++) EXPECT(rows[row] == row);
}

__global__ void add_denormals(float* sum) { unsafeAtomicAdd(sum, 0x1p-140f); }

// NVIDIA's atomic addition flushes them. So does RDNA 3's, but not CDNA 3's.
void denormal_sums() {
  float *sum, got;
  CHECK(hipMalloc(&sum, sizeof *sum));
  CHECK(hipMemset(sum, 0, sizeof *sum));
  hipDeviceProp_t properties;
  CHECK(hipGetDeviceProperties(&properties, 0));
  add_denormals<<<2, 128>>>(sum);
  CHECK(hipMemcpy(&got, sum, sizeof got, hipMemcpyDeviceToHost));
  EXPECT(got == (properties.major == 11 ? 0 : 0x1p-132f));
}

__global__ void halve_together(unsigned* turns) {
  unsigned value = threadIdx.x == 5 ? 1 << 20 : 1, count = 0;
  for (; __any(value > 1); value >>= 1) count += value < 4 ? 1 : 3;
  turns[threadIdx.x] = count;
}

// A loop that only computes, yet whose lanes must stay together.
void vote_in_a_loop() {
  unsigned* turns = zeroed<unsigned>(32);
  halve_together<<<1, 32>>>(turns);
  CHECK(hipDeviceSynchronize());
  for (int lane = 0; lane < 32; lane++) EXPECT(turns[lane] == (lane == 5 ? 19 * 3 + 1 : 20));
}

__global__ void halve_alone(unsigned* turns) {
  unsigned count = 0;
  for (unsigned value = 27 + threadIdx.x; value != 1; count++) value = value % 2 ? 3 * value + 1 : value / 2;
  turns[threadIdx.x] = count;
}

// The Collatz sequence of 27 takes 111 steps, and that of 32 takes 5.
void lanes_on_their_own() {
  unsigned* turns = zeroed<unsigned>(64);
  halve_alone<<<1, 64>>>(turns);
  CHECK(hipDeviceSynchronize());
  EXPECT(turns[0] == 111 && turns[5] == 5 && turns[64 - 27] == 6);
}

// The comments keep the compiler from joining the two barriers.
__global__ void meet_apart(unsigned* seen) {
  __shared__ unsigned box[2];
  if (__builtin_amdgcn_readfirstlane(threadIdx.x) < 64) {
    box[0] = seen[0] + 6;
    asm volatile("; lower" ::: "memory");
    __syncthreads();
    asm volatile("; lower" ::: "memory");
    seen[1] = box[1];
  } else {
    box[1] = seen[0] + 7;
    asm volatile("; upper" ::: "memory");
    __syncthreads();
    asm volatile("; upper" ::: "memory");
    seen[2] = box[0];
  }
}

// AMD's barrier counts waves, at whichever instruction they wait.
void barriers_at_different_places() {
  unsigned* seen = zeroed<unsigned>(3);
  meet_apart<<<1, 128>>>(seen);
  CHECK(hipDeviceSynchronize());
  EXPECT(seen[1] == 7 && seen[2] == 6);
}

// The driver's fills want aligned addresses, and it promises its copies only for pitches of its own choosing.
void odd_addresses_and_pitches() {
  char *bytes, got[32];
  CHECK(hipMalloc(&bytes, sizeof got));
  CHECK(hipMemset(bytes, '.', sizeof got));
  CHECK(hipMemsetD32(bytes + 1, 0x64636261, 2));
  CHECK(hipMemsetD16(bytes + 11, 0x7978, 2));
  CHECK(hipMemcpy2D(bytes + 17, 5, bytes + 1, 3, 2, 3, hipMemcpyDeviceToDevice));
  CHECK(hipMemcpy(got, bytes, sizeof got, hipMemcpyDeviceToHost));
  EXPECT(!std::memcmp(got, ".abcdabcd..xyxy..ab...da...cd...", sizeof got));
}

__global__ void wait_for_host(volatile unsigned* gate, unsigned* value) {
  while (*gate == 0) {
  }
  *value = 6;
}
__global__ void times_seven(unsigned* value) { *value *= 7; }

// The host opens the gate, so it must get past every call while the first kernel runs.
void events_leave_the_host_free() {
  unsigned *gate, *value = zeroed<unsigned>(1);
  CHECK(hipHostMalloc(&gate, sizeof *gate, hipHostMallocCoherent));
  *gate = 0;
  hipStream_t first, second;
  hipEvent_t start, between, stop;
  for (auto* stream : {&first, &second}) CHECK(hipStreamCreateWithFlags(stream, hipStreamNonBlocking));
  for (auto* event : {&start, &between, &stop}) CHECK(hipEventCreate(event));
  CHECK(hipEventRecord(start, first));
  wait_for_host<<<1, 1, 0, first>>>(gate, value);
  CHECK(hipEventRecord(between, first));
  CHECK(hipStreamWaitEvent(second, between));
  times_seven<<<1, 1, 0, second>>>(value);
  CHECK(hipEventRecord(stop, second));
  CHECK(hipEventSynchronize(start));
  usleep(50'000);
  EXPECT(hipEventQuery(between) == hipErrorNotReady && hipEventQuery(stop) == hipErrorNotReady);
  __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
  CHECK(hipEventSynchronize(stop));
  CHECK(hipStreamQuery(second));
  float milliseconds;
  CHECK(hipEventElapsedTime(&milliseconds, start, stop));
  EXPECT(*value == 42 && milliseconds > 25);
}

void two_launches() {
  unsigned* value = zeroed<unsigned>(1);
  for (int launch = 0; launch < 2; launch++) times_seven<<<1, 1>>>(value);
  CHECK(hipDeviceSynchronize());
}

// Its stream's thread may still be in the driver when the process ends.
void exit_after_an_event() {
  hipEvent_t event;
  CHECK(hipEventCreate(&event));
  unsigned* rows;
  CHECK(hipMalloc(&rows, sizeof *rows));
  number_rows<<<1, 1>>>(rows);
  CHECK(hipEventRecord(event));
  CHECK(hipEventSynchronize(event));
}

void fault_before_an_event() {
  hipEvent_t event;
  CHECK(hipEventCreate(&event));
  times_seven<<<1, 1>>>(nullptr);
  CHECK(hipEventRecord(event));
  CHECK(hipEventSynchronize(event));
}

// This takes no memory where it fails.
void too_much_memory() {
  void* block;
  EXPECT(hipMalloc(&block, size_t(900) << 30) == hipErrorOutOfMemory);
  CHECK(hipMalloc(&block, 64 << 20));
}

void too_many_cooperating_blocks() {
  unsigned* rows = zeroed<unsigned>(1 << 14);
  void* arguments[] = {&rows};
  int blocks, multiprocessors;
  CHECK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, number_rows, 1024, 0));
  CHECK(hipDeviceGetAttribute(&multiprocessors, hipDeviceAttributeMultiprocessorCount, 0));
  CHECK(hipLaunchCooperativeKernel((void*)number_rows, blocks * multiprocessors, 1024, arguments, 0, nullptr));
  CHECK(hipDeviceSynchronize());
}

void hidden_differences() {
  tall_grid();
  denormal_sums();
  vote_in_a_loop();
  lanes_on_their_own();
  barriers_at_different_places();
  odd_addresses_and_pitches();
  events_leave_the_host_free();
}

void shortcuts() {
  retries();
  alignments();
  ends_of_a_buffer();
  stores_in_one_bank<uint32_t>();
  stores_in_one_bank<uint64_t>();
  rows_of_a_sector<uint16_t>();
  rows_of_a_sector<uint32_t>();
  rows_of_a_sector<uint64_t>();
  ways_out_of_a_loop();
  halves_alone_and_in_pairs();
  lookups<7>();
  lookups<16>();
  powers_of_a_constant();
  fences();
  approximations(10007);
  products();
}

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> checks = {{"hidden_differences", hidden_differences},
                                                    {"shortcuts", shortcuts},
                                                    {"every_approximation", [] { approximations(1); }},
                                                    {"two_launches", two_launches},
                                                    {"exit_after_an_event", exit_after_an_event},
                                                    {"too_much_memory", too_much_memory},
                                                    {"too_many_cooperating_blocks", too_many_cooperating_blocks},
                                                    {"fault_before_an_event", fault_before_an_event}};
  EXPECT(argc == 2 && checks.count(argv[1]));
  checks.at(argv[1])();
  std::puts("right");
}
