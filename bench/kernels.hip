// Times the jobs of workloads.h as HIP kernels.
#include <hip/hip_runtime.h>

#include "check.h"
#include "kernels.h"
#include "measure.h"

class HipDevice {
 public:
  HipDevice(const Workload& job, const Inputs& in)
      : job(job), out(upload(std::vector<float>(job.outputs))), x(upload(in.x)), keys(upload(in.keys)) {}

  ~HipDevice() {
    for (void* buffer : {(void*)out, (void*)x, (void*)keys}) CHECK(hipFree(buffer));
  }

  void run() {
    kernels.at(job.name)<<<dim3(job.grid[0], job.grid[1]), dim3(job.block[0], job.block[1])>>>(out, x, keys, job.n);
    CHECK(hipGetLastError());
    CHECK(hipDeviceSynchronize());
  }

  std::vector<float> read() {
    std::vector<float> values(job.outputs);
    CHECK(hipMemcpy(values.data(), out, 4 * job.outputs, hipMemcpyDeviceToHost));
    return values;
  }

 private:
  template <typename T> static T* upload(const std::vector<T>& values) {
    T* buffer;
    CHECK(hipMalloc(&buffer, 4 * values.size()));
    CHECK(hipMemcpy(buffer, values.data(), 4 * values.size(), hipMemcpyHostToDevice));
    return buffer;
  }

  const Workload& job;
  float *out, *x;
  unsigned* keys;
};

int main(int argc, char** argv) { return measure<HipDevice>(argc, argv); }
