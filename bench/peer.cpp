// Runs the jobs of workloads.h from kernels.cl, which must be in the current folder, on the first OpenCL CPU device.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

#include <fstream>
#include <sstream>

#include "check.h"
#include "measure.h"

static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_int status;

class OpenClDevice {
 public:
  OpenClDevice(const Workload& job, const Inputs& in)
      : job(job), buffers{upload(std::vector<float>(job.outputs)), upload(in.x), upload(in.keys)} {
    kernel = clCreateKernel(program, job.name, &status);
    CHECK(status);
    for (int i = 0; i < 3; i++) CHECK(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]));
    CHECK(clSetKernelArg(kernel, 3, sizeof job.n, &job.n));
  }

  ~OpenClDevice() {
    for (cl_mem buffer : buffers) CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseKernel(kernel));
  }

  void run() {
    size_t group[] = {job.block[0], job.block[1]}, all[] = {job.grid[0] * group[0], job.grid[1] * group[1]};
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, all, group, 0, nullptr, nullptr));
    CHECK(clFinish(queue));
  }

  std::vector<float> read() {
    std::vector<float> values(job.outputs);
    CHECK(clEnqueueReadBuffer(queue, buffers[0], true, 0, 4 * job.outputs, values.data(), 0, nullptr, nullptr));
    return values;
  }

 private:
  template <typename T> static cl_mem upload(const std::vector<T>& values) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * values.size(), (void*)values.data(), &status);
    CHECK(status);
    return buffer;
  }

  const Workload& job;
  cl_mem buffers[3];
  cl_kernel kernel;
};

int main(int argc, char** argv) {
  cl_platform_id platform;
  cl_device_id device;
  CHECK(clGetPlatformIDs(1, &platform, nullptr));
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr));
  static char text[1 << 16];
  CHECK(clGetDeviceInfo(device, CL_DRIVER_VERSION, sizeof text, text, nullptr));
  std::printf("# PoCL %s", text);
  CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof text, text, nullptr));
  std::printf(" (%s)\n", text);

  context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
  CHECK(status);
  queue = clCreateCommandQueueWithProperties(context, device, nullptr, &status);
  CHECK(status);
  std::ostringstream file;
  file << std::ifstream("kernels.cl").rdbuf();
  std::string source = file.str();
  const char* start = source.c_str();
  program = clCreateProgramWithSource(context, 1, &start, nullptr, &status);
  CHECK(status);
  if (clBuildProgram(program, 1, &device, "-I . -cl-mad-enable", nullptr, nullptr) != CL_SUCCESS) {
    CHECK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, nullptr));
    std::fputs(text, stderr);
    return 1;
  }
  return measure<OpenClDevice>(argc, argv);
}
