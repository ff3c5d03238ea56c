// A bug that hardware lets pass, for `anygpu run --check` to find.
#include <hip/hip_runtime.h>

__global__ void count_up(int* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= n) out[i] = i;
}

int main() {
  int* numbers;
  if (hipMalloc(&numbers, 1000 * sizeof(int))) return 1;
  count_up<<<4, 256>>>(numbers, 1000);
  return hipFree(numbers);
}
