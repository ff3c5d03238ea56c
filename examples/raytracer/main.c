// usage: raytracer render.hipfb [WIDTH]
// Gives each GPU a band of the picture, draws it in the terminal, and checks it against the same source run on the
// host. It loads HIP by hand only so that it builds without ROCm's headers. It runs on AMD's runtime as it is.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "scene.h"

static int (*hipGetDeviceCount)(int* count);
static int (*hipDeviceGetName)(char* name, int length, int device);
static int (*hipSetDevice)(int device);
static int (*hipMalloc)(void** memory, size_t bytes);
static int (*hipFree)(void* memory);
static int (*hipMemcpyDtoH)(void* to, void* from, size_t bytes);
static int (*hipModuleLoad)(void** module, const char* path);
static int (*hipModuleGetFunction)(void** function, void* module, const char* name);
static int (*hipModuleLaunchKernel)(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                                    unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream,
                                    void** arguments, void** extra);
static const char* (*hipGetErrorString)(int status);

static void fail(const char* what, const char* why) {
  fprintf(stderr, "%s: %s\n", what, why);
  exit(1);
}

#define CHECK(call) \
  for (int status = call; status;) fail(#call, hipGetErrorString(status))

static void load_hip(void) {
  void* hip = dlopen("libamdhip64.so", RTLD_NOW);
#define LOAD(name) \
  if (!hip || !(*(void**)& name = dlsym(hip, #name))) fail("loading HIP", dlerror())
  LOAD(hipGetDeviceCount);
  LOAD(hipDeviceGetName);
  LOAD(hipSetDevice);
  LOAD(hipMalloc);
  LOAD(hipFree);
  LOAD(hipMemcpyDtoH);
  LOAD(hipModuleLoad);
  LOAD(hipModuleGetFunction);
  LOAD(hipModuleLaunchKernel);
  LOAD(hipGetErrorString);
}

typedef struct {
  int top, bottom;
  void* memory;
} Band;

static void start_band(Band* band, const char* bundle, int width, int height) {
  void *module, *render, *arguments[] = {&band->memory, &width, &height, &band->top, &band->bottom};
  int rows = band->bottom - band->top;
  CHECK(hipModuleLoad(&module, bundle));
  CHECK(hipModuleGetFunction(&render, module, "render"));
  CHECK(hipMalloc(&band->memory, sizeof(unsigned) * width * rows));
  CHECK(hipModuleLaunchKernel(render, (width + 15) / 16, (rows + 7) / 8, 1, 16, 8, 1, 0, NULL, arguments, NULL));
}

// A character is two pixels, one above the other.
static void draw(const unsigned* pixels, int width, int height) {
  for (int row = 0; row < height; row += 2) {
    for (int column = 0; column < width; column++) {
      for (int half = 0; half < 2; half++) {
        unsigned colour = pixels[(row + half) * width + column];
        printf("\033[%d;2;%u;%u;%um", half ? 48 : 38, colour >> 16, colour >> 8 & 255, colour & 255);
      }
      fputs("▀", stdout);
    }
    puts("\033[0m");
  }
}

// A sample on an edge can fall to either side, since the two compilers round differently.
static int count_agreeing(const unsigned* pixels, int width, int height) {
  int agreeing = 0;
  for (int at = 0; at < width * height; at++) {
    unsigned want = shade(at % width, at / width, width, height);
    int close = 1;
    for (int shift = 0; shift < 24; shift += 8)
      close &= abs((int)(pixels[at] >> shift & 255) - (int)(want >> shift & 255)) <= 2;
    agreeing += close;
  }
  return agreeing;
}

int main(int argc, char** argv) {
  int width = argc == 3 ? atoi(argv[2]) : 80, height = width / 4 * 2, gpus;
  if (argc < 2 || argc > 3 || width < 16 || width > 4096) fail("usage", "raytracer render.hipfb [WIDTH, 16 to 4096]");
  load_hip();
  CHECK(hipGetDeviceCount(&gpus));
  if (gpus > height) gpus = height;

  Band bands[gpus];
  for (int gpu = 0; gpu < gpus; gpu++) {
    bands[gpu] = (Band){.top = height * gpu / gpus, .bottom = height * (gpu + 1) / gpus};
    CHECK(hipSetDevice(gpu));
    start_band(&bands[gpu], argv[1], width, height);
  }
  unsigned* pixels = malloc(sizeof(unsigned) * width * height);
  for (int gpu = 0; gpu < gpus; gpu++) {
    Band band = bands[gpu];
    CHECK(hipSetDevice(gpu));
    CHECK(hipMemcpyDtoH(pixels + band.top * width, band.memory, sizeof(unsigned) * width * (band.bottom - band.top)));
    CHECK(hipFree(band.memory));
  }

  draw(pixels, width, height);
  for (int gpu = 0; gpu < gpus; gpu++) {
    char name[256];
    CHECK(hipDeviceGetName(name, sizeof name, gpu));
    printf("rows %d to %d: %s\n", bands[gpu].top, bands[gpu].bottom - 1, name);
  }
  int agreeing = count_agreeing(pixels, width, height);
  printf("%d of %d pixels agree with the same source run on the host\n", agreeing, width * height);
  free(pixels);
  return agreeing < 0.99 * width * height;
}
