// usage: driver CODE_OBJECT DATA_FILE LAUNCH...
// Runs the kernels k0, k1, ... over the file's bytes, and writes those back.
// Each has a launch, X,Y,Z,THREADS: the blocks along each axis, and the threads of one.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

static void check(hipError_t error) {
  if (error == hipSuccess) return;
  fprintf(stderr, "%s\n", hipGetErrorName(error));
  exit(1);
}

int main(int count, char** arguments) {
  std::ostringstream contents;
  contents << std::ifstream(arguments[2], std::ios::binary).rdbuf();
  std::string data = contents.str();
  hipModule_t module;
  void* memory;
  check(hipModuleLoad(&module, arguments[1]));
  check(hipMalloc(&memory, data.size()));
  check(hipMemcpy(memory, data.data(), data.size(), hipMemcpyHostToDevice));
  for (int index = 3; index < count; index++) {
    hipFunction_t kernel;
    void* parameters[] = {&memory};
    unsigned x, y, z, threads;
    if (sscanf(arguments[index], "%u,%u,%u,%u", &x, &y, &z, &threads) != 4) check(hipErrorInvalidValue);
    check(hipModuleGetFunction(&kernel, module, ("k" + std::to_string(index - 3)).c_str()));
    check(hipModuleLaunchKernel(kernel, x, y, z, threads, 1, 1, 0, nullptr, parameters, nullptr));
  }
  check(hipMemcpy(data.data(), memory, data.size(), hipMemcpyDeviceToHost));
  std::ofstream(arguments[2], std::ios::binary) << data;
}
