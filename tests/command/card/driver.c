// A stand-in for NVIDIA's driver that runs no kernel. A wait for a stream that has one lasts until the driver shuts down.

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SUCCESS = 0, DEINITIALIZED = 4, NOT_SUPPORTED = 801 };
enum { CAPABILITY_MAJOR = 75, MOST_SHARED_BYTES = 97 };

static atomic_bool has_launched, is_waited_for, is_gone;

static int status(void) { return is_gone ? DEINITIALIZED : SUCCESS; }

static void wait_until(atomic_bool* holds) {
  while (!*holds) usleep(1000);
}

static void shut_down(void) {
  if (!is_waited_for) return;
  is_gone = true;
  puts("the driver has shut down under a waiting thread");
  // That thread's time to complain.
  usleep(200000);
}

int cuInit(void) { return atexit(shut_down); }

int cuLaunchKernel(void) {
  has_launched = true;
  return status();
}

int cuStreamSynchronize(void) {
  if (has_launched) {
    is_waited_for = true;
    wait_until(&is_gone);
  }
  return status();
}

int cuEventSynchronize(void) {
  wait_until(&is_waited_for);
  return status();
}

int cuGetErrorString(int error, const char** text) {
  *text = error == DEINITIALIZED ? "driver shutting down" : "not in the stand-in";
  return SUCCESS;
}

int cuDeviceGetCount(int* count) {
  *count = 1;
  return status();
}

int cuDeviceGetAttribute(int* value, int attribute) {
  *value = attribute == CAPABILITY_MAJOR ? 9 : attribute == MOST_SHARED_BYTES ? 65536 : 1;
  return status();
}

int cuMemGetInfo_v2(uint64_t* free, uint64_t* total) {
  *free = *total = 1ull << 32;
  return status();
}

int cuMemHostAlloc(void** address, size_t bytes) {
  *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return status();
}

// Nothing is ever read or written there.
int cuMemAddressReserve(uintptr_t* address, size_t bytes, size_t alignment) {
  uintptr_t start = (uintptr_t)mmap(NULL, bytes + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *address = (start + alignment - 1) & -alignment;
  return status();
}

#define DOES_NOTHING(name) \
  int name(void) { return status(); }
#define REFUSED(name) \
  int name(void) { return NOT_SUPPORTED; }

DOES_NOTHING(cuCtxSetCurrent)
DOES_NOTHING(cuDeviceGet)
DOES_NOTHING(cuDeviceGetName)
DOES_NOTHING(cuDevicePrimaryCtxRetain)
DOES_NOTHING(cuEventCreate)
DOES_NOTHING(cuEventDestroy_v2)
DOES_NOTHING(cuEventQuery)
DOES_NOTHING(cuEventRecord)
DOES_NOTHING(cuFuncSetAttribute)
DOES_NOTHING(cuMemAddressFree)
DOES_NOTHING(cuMemCreate)
DOES_NOTHING(cuMemFreeHost)
DOES_NOTHING(cuMemMap)
DOES_NOTHING(cuMemRelease)
DOES_NOTHING(cuMemSetAccess)
DOES_NOTHING(cuMemUnmap)
DOES_NOTHING(cuMemcpyAsync)
DOES_NOTHING(cuMemsetD2D16Async)
DOES_NOTHING(cuMemsetD2D32Async)
DOES_NOTHING(cuMemsetD2D8Async)
DOES_NOTHING(cuModuleGetFunction)
DOES_NOTHING(cuModuleLoadDataEx)
DOES_NOTHING(cuModuleUnload)
DOES_NOTHING(cuStreamCreate)
DOES_NOTHING(cuStreamDestroy_v2)
DOES_NOTHING(cuStreamQuery)
DOES_NOTHING(cuStreamWaitEvent)
REFUSED(cuDeviceCanAccessPeer)
REFUSED(cuEventElapsedTime)
REFUSED(cuLaunchCooperativeKernel)
REFUSED(cuMemAllocManaged)
REFUSED(cuMemFree_v2)
REFUSED(cuMemHostRegister_v2)
REFUSED(cuMemHostUnregister)
REFUSED(cuMemcpy2DAsync_v2)
REFUSED(cuOccupancyMaxActiveBlocksPerMultiprocessor)
