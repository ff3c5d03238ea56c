// What a kernel asks of the host: printing and a heap.
#pragma once
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>

#include "../harness/cases.h"

// The lines that `work` writes to standard output, sorted.
template <typename F> std::vector<std::string> printed_by(F work) {
  std::FILE* file = std::tmpfile();
  int saved = dup(1);
  dup2(fileno(file), 1);
  work();
  std::fflush(stdout);
  dup2(saved, 1), close(saved);
  std::rewind(file);
  std::vector<std::string> lines;
  for (char line[512]; std::fgets(line, sizeof line, file);) lines.push_back(line);
  std::fclose(file);
  std::sort(lines.begin(), lines.end());
  return lines;
}

INLINE void print_formats(u32 id) {
  if (id % 9) return;
  printf("%03u: %d %#x %lld %c %5.2f %g %e |%-6s| %*d 100%%\n", id, -i32(id), id * 77, i64(id) << 40, 'a' + id % 26,
         id / 7.0, id * 1e10, f32(id), id % 2 ? "odd" : "even", 4, id);
  if (id == 9)
    printf("%s\n", "a string that is longer than the fifty-six bytes that one packet of a message can carry");
}

__global__ void print_from_threads() { print_formats(blockIdx.x * blockDim.x + threadIdx.x); }

SCENARIO(device_printf) {
  hipError_t status;
  auto got = printed_by([&] {
    print_from_threads<<<2, 70>>>();
    status = hipDeviceSynchronize();
  });
  CHECK(status);
  auto want = printed_by([] {
    for (u32 id = 0; id < 140; id++) print_formats(id);
  });
  EXPECT_EQ(got.size(), want.size());
  for (size_t i = 0; i < std::min(got.size(), want.size()); i++) {
    if (got[i] != want[i]) std::printf("  got  %s  want %s", got[i].c_str(), want[i].c_str());
    EXPECT_EQ(got[i] == want[i], true);
  }
}

__device__ u32 words_of(u32 id) { return id == 3 ? 5000 : id % 20 + 1; }

__global__ void allocate(u32** blocks) {
  u32 id = blockIdx.x * blockDim.x + threadIdx.x;
  u32* block = blocks[id] = (u32*)malloc(4 * words_of(id));
  for (u32 i = 0; block && i < words_of(id); i++) block[i] = id;
}

__global__ void check_and_free(u32** blocks, u32* intact) {
  u32 id = blockIdx.x * blockDim.x + threadIdx.x;
  bool good = blocks[id];
  for (u32 i = 0; good && i < words_of(id); i++) good = blocks[id][i] == id;
  intact[id] = good;
  free(blocks[id]);
}

SCENARIO(device_malloc) {
  DeviceArray<u32*> blocks(140);
  DeviceArray<u32> intact(140);
  allocate<<<2, 70>>>(blocks.data);
  check_and_free<<<2, 70>>>(blocks.data, intact.data);
  for (u32 good : intact.read()) EXPECT_EQ(good, 1);
}
