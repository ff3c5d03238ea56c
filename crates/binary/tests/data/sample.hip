// The source of the files beside it, which build.sh makes. It needs no headers and no device libraries.
#define DEVICE __attribute__((device))

DEVICE int counter = 5;
DEVICE int* where = &counter;
DEVICE int zeros[1024];

extern "C" __attribute__((global)) void bump(int* out, char step) {
  __attribute__((shared)) volatile int tile[64];
  tile[step] = *where + zeros[step];
  *out = tile[0] + __builtin_amdgcn_workgroup_size_x();
}
