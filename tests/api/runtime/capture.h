// Stream capture. The expected errors are those of CUDA 13 on an H100, unless a case names AMD's runtime.
#pragma once
#include "graphs.h"

inline hipError_t end_capture(hipStream_t stream) {
  hipGraph_t graph;
  hipError_t result = hipStreamEndCapture(stream, &graph);
  EXPECT((result == hipSuccess) == (graph != nullptr));
  return result;
}

SCENARIO(capture_follows_forks_and_joins) {
  Stream origin, fork;
  DeviceArray<int> values(2);
  hipEvent_t event = ask(hipEventCreate);
  CHECK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  add<<<1, 2, 0, origin>>>(values.data, 2);
  CHECK(hipEventRecord(event, origin));
  CHECK(hipStreamWaitEvent(fork, event));
  multiply<<<1, 1, 0, fork>>>(values.data, 5);
  multiply<<<1, 1, 0, origin>>>(values.data + 1, 7);
  CHECK(hipEventRecord(event, fork));
  CHECK(hipStreamWaitEvent(origin, event));
  hipStreamCaptureStatus status;
  hipGraph_t graph;
  const hipGraphNode_t* frontier;
  size_t count;
  CHECK(hipStreamGetCaptureInfo_v2(origin, &status, nullptr, &graph, &frontier, &count));
  EXPECT(status == hipStreamCaptureStatusActive && count == 2);
  hipGraphNode_t inserted = Step(add, values.data, 100).add_to(graph, {frontier, frontier + count});
  CHECK(hipStreamUpdateCaptureDependencies(origin, &inserted, 1, hipStreamSetCaptureDependencies));
  multiply<<<1, 2, 0, origin>>>(values.data, -1);
  CHECK(hipStreamEndCapture(origin, &graph));
  CHECK(hipStreamIsCapturing(fork, &status));
  EXPECT(status == hipStreamCaptureStatusNone && count_nodes(graph) == 5 && values.read()[0] == 0);
  EXPECT_EQ(result_of(instantiate(graph), values.data), -115);
  EXPECT_EQ(values.read()[1], -14);
}

SCENARIO(capture_turns_allocations_into_nodes) {
  Stream stream;
  DeviceArray<int> ordinary(1);
  void* memory;
  hipGraph_t graph;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK(hipMallocAsync(&memory, 64, stream));
  CHECK(hipFreeAsync(memory, stream));
  REFUSED(hipFreeAsync(ordinary.data, stream), hipErrorInvalidValue);
  CHECK(hipStreamEndCapture(stream, &graph));
  EXPECT_EQ(count_nodes(graph), size_t(2));
}

SCENARIO(capture_begins_and_ends_once) {
  Stream stream;
  REFUSED(hipStreamBeginCapture(nullptr, hipStreamCaptureModeGlobal), hipErrorStreamCaptureUnsupported);
  REFUSED(end_capture(stream), hipErrorIllegalState);
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  REFUSED(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal), hipErrorIllegalState);
  std::thread([&] { REFUSED(end_capture(stream), hipErrorStreamCaptureWrongThread); }).join();
  CHECK(end_capture(stream));
}

SCENARIO(capture_is_invalidated_by_what_it_cannot_hold) {
  Stream stream, fork;
  DeviceArray<int> value(1);
  hipEvent_t event = ask(hipEventCreate);
  void* memory;
  auto breaks = [&](hipError_t error, auto call) {
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    CHECK(hipEventRecord(event, stream));
    REFUSED(call(), error);
    REFUSED(hipMemsetAsync(value.data, 0, 4, stream), hipErrorStreamCaptureInvalidated);
    REFUSED(end_capture(stream), hipErrorStreamCaptureInvalidated);
  };
  breaks(hipErrorStreamCaptureUnsupported, [&] { return hipStreamSynchronize(stream); });
  breaks(hipErrorStreamCaptureUnsupported, [&] { return hipMalloc(&memory, 4); });
  breaks(hipErrorStreamCaptureImplicit, [&] { return hipMemsetAsync(value.data, 0, 4, nullptr); });
  breaks(hipErrorCapturedEvent, [&] { return hipEventQuery(event); });
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK(hipEventRecord(event, stream));
  CHECK(hipStreamWaitEvent(fork, event));
  CHECK(hipMemsetAsync(value.data, 0, 4, fork));
  REFUSED(end_capture(stream), hipErrorStreamCaptureUnjoined);
  CHECK(hipStreamSynchronize(fork));
}

SCENARIO(capture_modes_decide_who_may_allocate) {
  Stream stream;
  auto allocate = [] {
    void* memory;
    hipError_t result = hipMalloc(&memory, 4);
    return result ? result : hipFree(memory);
  };
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
  CHECK(allocate());
  CHECK(end_capture(stream));
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal));
  std::thread([&] { CHECK(allocate()); }).join();
  CHECK(end_capture(stream));
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
  CHECK(hipThreadExchangeStreamCaptureMode(&mode));
  CHECK(allocate());
  CHECK(hipThreadExchangeStreamCaptureMode(&mode));
  std::thread([&] { REFUSED(allocate(), hipErrorStreamCaptureUnsupported); }).join();
  REFUSED(end_capture(stream), hipErrorStreamCaptureInvalidated);
}

// The errors are those in the source of AMD's runtime. Unlike CUDA, it spares no non-blocking stream or other device.
SCENARIO(capture_is_invalidated_by_waits_and_settings_elsewhere) {
  Stream stream(hipStreamNonBlocking), other(hipStreamNonBlocking);
  DeviceArray<int> value(1);
  hipEvent_t event = ask(hipEventCreate);
  CHECK(hipEventRecord(event, other));
  int host;
  auto breaks = [&](hipStreamCaptureMode mode, hipError_t error, auto call) {
    CHECK(hipStreamBeginCapture(stream, mode));
    REFUSED(call(), error);
    REFUSED(end_capture(stream), hipErrorStreamCaptureInvalidated);
  };
  auto relaxed = hipStreamCaptureModeRelaxed, global = hipStreamCaptureModeGlobal;
  auto unsupported = hipErrorStreamCaptureUnsupported;
  breaks(relaxed, hipErrorStreamCaptureImplicit, [&] { return hipMemset(value.data, 0, 4); });
  breaks(relaxed, hipErrorStreamCaptureImplicit, [&] { return hipMemcpy(&host, value.data, 4, hipMemcpyDefault); });
  CHECK(hipSetDevice(1));
  breaks(relaxed, unsupported, hipDeviceSynchronize);
  CHECK(hipSetDevice(0));
  breaks(global, unsupported, [&] { return hipStreamSynchronize(other); });
  breaks(global, unsupported, [&] { return hipStreamQuery(other); });
  breaks(global, unsupported, [&] { return hipEventSynchronize(event); });
  breaks(global, unsupported, [&] { return hipEventQuery(event); });
  breaks(global, unsupported, [&] { return hipDeviceSetCacheConfig(hipFuncCachePreferNone); });
  breaks(global, unsupported, [&] { return hipDeviceSetMemPool(0, ask(hipDeviceGetDefaultMemPool, 0)); });
  CHECK(hipStreamBeginCapture(stream, relaxed));
  CHECK(hipMemcpyAsync(&host, value.data, 4, hipMemcpyDefault, other));
  CHECK(hipStreamSynchronize(other));
  CHECK(hipEventSynchronize(event));
  CHECK(end_capture(stream));
}

// As in the source of AMD's runtime.
SCENARIO(capture_keeps_a_launchs_events_and_a_pools_access) {
  Stream stream;
  hipMemPoolProps properties{};
  properties.allocType = hipMemAllocationTypePinned, properties.location = {hipMemLocationTypeDevice, 0};
  hipMemPool_t pool = ask(hipMemPoolCreate, &properties);
  hipMemAccessDesc peer{{hipMemLocationTypeDevice, 1}, hipMemAccessFlagsProtReadWrite};
  CHECK(hipMemPoolSetAccess(pool, &peer, 1));
  hipEvent_t start = ask(hipEventCreate), stop = ask(hipEventCreate);
  void* memory;
  int amount = 1;
  void* arguments[] = {&memory, &amount};
  hipGraph_t graph;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK(hipMallocFromPoolAsync(&memory, 4, pool, stream));
  CHECK(hipExtLaunchKernel((void*)add, 1, 1, arguments, 0, stream, start, stop, 0));
  CHECK(hipFreeAsync(memory, stream));
  CHECK(hipStreamEndCapture(stream, &graph));
  hipGraphNode_t root;
  size_t roots = 1;
  hipMemAllocNodeParams allocation;
  CHECK(hipGraphGetRootNodes(graph, &root, &roots));
  CHECK(hipGraphMemAllocNodeGetParams(root, &allocation));
  EXPECT(allocation.accessDescCount > 1 && allocation.accessDescs[1].flags == hipMemAccessFlagsProtReadWrite);
  CHECK(hipGraphLaunch(instantiate(graph), stream));
  CHECK(hipStreamSynchronize(stream));
  EXPECT(ask(hipEventElapsedTime, start, stop) >= 0);
  CHECK(hipDeviceGraphMemTrim(0));
  CHECK(hipMemPoolDestroy(pool));
}
