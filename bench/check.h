#pragma once
#include <cstdio>
#include <cstdlib>

// HIP and OpenCL both answer 0 for success.
#define CHECK(call)                                       \
  if (int failure = (call)) {                             \
    std::fprintf(stderr, "%s gave %d\n", #call, failure); \
    std::exit(1);                                         \
  }
