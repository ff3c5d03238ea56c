// usage: driver CODE_OBJECT DATA_FILE THREADS BLOCK...
// Runs the kernels k0, k1, ... over the file's bytes, each with its own block size, and writes them back.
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
  for (int index = 4; index < count; index++) {
    hipFunction_t kernel;
    void* parameters[] = {&memory};
    int threads = atoi(arguments[3]), block = atoi(arguments[index]);
    check(hipModuleGetFunction(&kernel, module, ("k" + std::to_string(index - 4)).c_str()));
    check(hipModuleLaunchKernel(kernel, threads / block, 1, 1, block, 1, 1, 0, nullptr, parameters, nullptr));
  }
  check(hipMemcpy(data.data(), memory, data.size(), hipMemcpyDeviceToHost));
  std::ofstream(arguments[2], std::ios::binary) << data;
}
