// Stream capture. The expected errors are those of CUDA 13 on an H100.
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
