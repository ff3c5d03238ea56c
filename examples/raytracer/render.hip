// The kernel. `./compile` turns it into render.hipfb.
#include <hip/hip_runtime.h>

#include "scene.h"

// Renders the rows from `top` up to `bottom` into `band`.
extern "C" __global__ void render(unsigned* band, int width, int height, int top, int bottom) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = top + blockIdx.y * blockDim.y + threadIdx.y;
  if (column < width && row < bottom) band[(row - top) * width + column] = shade(column, row, width, height);
}
