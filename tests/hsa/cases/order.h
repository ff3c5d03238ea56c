// Work that uses the same bytes. Each bug for --check has twins that order the same work.
#pragma once
#include "failures.h"
#include "queues.h"

// Two kernels that write the same values, in two queues.
struct TwoWriters {
  Code code;
  Queue first, second;
  Buffer<int> values{device_pool(), 64};
  Arguments once{values.data, 1}, twice{values.data, 2};
  Signal first_done, second_done;

  void start_first() { first.submit(code.packet("count_up", 64, 64, once.data), first_done); }
  void start_second() { second.submit(code.packet("count_up", 64, 64, twice.data), second_done); }
  int result() { return first_done.wait_for(), second_done.wait_for(), values.at(1); }
};

FAILURE(queues_with_no_order) {
  TwoWriters work;
  work.start_first();
  work.start_second();
  work.result();
}

SCENARIO(queues_are_ordered_by_a_barrier_packet) {
  TwoWriters work;
  work.second.submit(barrier(HSA_PACKET_TYPE_BARRIER_AND, work.first_done));
  work.start_second();
  work.start_first();
  EXPECT_EQ(work.result(), 102);
}

SCENARIO(queues_are_ordered_by_a_host_that_polls) {
  TwoWriters work;
  work.start_first();
  while (hsa_signal_load_scacquire(work.first_done)) std::this_thread::yield();
  work.start_second();
  EXPECT_EQ(work.result(), 102);
}

SCENARIO(queues_are_ordered_by_a_host_that_passes_a_signal_on) {
  TwoWriters work;
  Signal gate;
  work.second.submit(barrier(HSA_PACKET_TYPE_BARRIER_OR, gate));
  work.start_second();
  work.start_first();
  work.first_done.wait_for();
  hsa_signal_store_screlease(gate, 0);
  EXPECT_EQ(work.result(), 102);
}

SCENARIO(queues_are_ordered_by_a_kernel_that_polls_a_signal) {
  TwoWriters work;
  Signal started;
  Arguments signals(started.signal.handle, work.first_done.signal.handle);
  work.second.submit(work.code.packet("converse", 1, 1, signals.data));
  work.start_second();
  started.wait_for(7);
  work.start_first();
  EXPECT_EQ(work.result(), 102);
}

SCENARIO(queues_are_ordered_by_a_kernel_that_sets_a_signal) {
  TwoWriters work;
  Signal told, open(0), ended;
  Arguments signals(told.signal.handle, open.signal.handle);
  hsa_amd_barrier_value_packet_t until_told{};
  until_told.header.AmdFormat = HSA_AMD_PACKET_TYPE_BARRIER_VALUE;
  until_told.signal = told, until_told.mask = -1, until_told.value = 7, until_told.cond = HSA_SIGNAL_CONDITION_EQ;
  work.second.submit(until_told);
  work.start_second();
  work.start_first();
  work.first.submit(work.code.packet("converse", 1, 1, signals.data), ended);
  work.second_done.wait_for();
  ended.wait_for();
  EXPECT_EQ(work.result(), 102);
}

inline int copy_of_a_result(bool waits) {
  TwoWriters work;
  Buffer<int> result(64);
  Signal copied;
  work.start_first();
  hsa_signal_t* dependency = waits ? &work.first_done.signal : nullptr;
  OK(hsa_amd_memory_async_copy(result.data, cpu(), work.values.data, gpu(), 256, waits, dependency, copied));
  work.first_done.wait_for();
  copied.wait_for();
  return result.data[1];
}

FAILURE(copy_with_no_dependency) { copy_of_a_result(false); }

SCENARIO(a_copy_is_ordered_by_its_dependency) { EXPECT_EQ(copy_of_a_result(true), 101); }
