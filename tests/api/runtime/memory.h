// Allocations, copies, fills, pools and virtual memory.
#pragma once
#include "common.h"

inline hipPointerAttribute_t describe(const void* pointer) { return ask(hipPointerGetAttributes, pointer); }

SCENARIO(memory_capacity_is_the_cards) {
  // AMD's runtime takes the null stream's queue from the card when it is first used.
  DeviceArray<int> first(1);
  size_t before = free_bytes();
  char *most, *more;
  CHECK(hipMalloc(&most, before - kMiB));
  EXPECT_EQ(size_t(most) % 256, size_t(0));
  EXPECT_EQ(free_bytes(), kMiB);
  REFUSED(hipMalloc(&more, 2 * kMiB), hipErrorOutOfMemory);
  EXPECT(more == nullptr);
  CHECK(hipMemset(most + before - kMiB - 1, 7, 1));
  EXPECT_EQ(int(fetch(most + before - kMiB - 1)), 7);
  CHECK(hipFree(most));
  EXPECT_EQ(free_bytes(), before);
  REFUSED(hipMalloc(&more, SIZE_MAX), hipErrorOutOfMemory);
}

SCENARIO(memory_refuses_bad_frees_and_copies) {
  char *memory, host[256] = {};
  CHECK(hipMalloc(&memory, 100));
  REFUSED(hipMemcpy(memory + 1, host, 100, hipMemcpyHostToDevice), hipErrorInvalidValue);
  REFUSED(hipMemcpy(host, memory, 101, hipMemcpyDefault), hipErrorInvalidValue);
  REFUSED(hipMemcpy(host, memory, 1, hipMemcpyKind(5)), hipErrorInvalidMemcpyDirection);
  REFUSED(hipMemcpy(nullptr, memory, 1, hipMemcpyDefault), hipErrorInvalidValue);
  REFUSED(hipMemcpy(host, host + 8, 1, hipMemcpyHostToDevice), hipErrorInvalidValue);
  REFUSED(hipMemset(memory, 0, SIZE_MAX), hipErrorInvalidValue);
  REFUSED(hipMemset(host, 0, 1), hipErrorInvalidValue);
  CHECK(hipMemcpy(nullptr, nullptr, 0, hipMemcpyDefault));
  REFUSED(hipFree(host), hipErrorInvalidValue);
  CHECK(hipHostFree(memory));
  REFUSED(hipFree(memory), hipErrorInvalidValue);
  CHECK(hipFree(nullptr));
}

SCENARIO(memory_is_not_freed_from_its_middle_or_used_once_freed) {
  char *memory, host;
  CHECK(hipMalloc(&memory, 100));
  REFUSED(hipFree(memory + 1), hipErrorInvalidValue);
  CHECK(hipFree(memory));
  REFUSED(hipMemcpy(&host, memory, 1, hipMemcpyDefault), hipErrorInvalidValue);
  CHECK(hipMallocAsync(&memory, 100, nullptr));
  CHECK(hipFreeAsync(memory, nullptr));
  REFUSED(hipFreeAsync(memory, nullptr), hipErrorInvalidValue);
}

SCENARIO(memory_fills_by_element) {
  DeviceArray<u32> words(100);
  CHECK(hipMemsetD32(words.data, 0x01020304, 99));
  CHECK(hipMemsetD16Async(words.data + 1, 0xabcd, 3, nullptr));
  CHECK(hipMemset(words.data + 4, 0x1ff, 1));
  std::vector<u32> want(100, 0x01020304);
  want[1] = 0xabcdabcd, want[2] = 0x0102abcd, want[4] = 0x010203ff, want[99] = 0;
  EXPECT(words.read() == want);
}

// AMD's tests of these calls give widths in bytes. Its runtime fills exactly that only for multiples of 16 elements.
SCENARIO(memory_fills_rows_whose_width_is_in_bytes) {
  if (!is_seven()) return;
  DeviceArray<u32> words(64);
  CHECK(LATER(hipMemsetD2D32)(words.data, 128, 7, 64, 2));
  CHECK(LATER(hipMemsetD2D16Async)(words.data, 128, 0xabcd, 32, 2, nullptr));
  std::vector<u32> filled = words.read();
  for (int at = 0; at < 64; at++) EXPECT_EQ(filled[at], at % 32 < 8 ? 0xabcdabcd : at % 32 < 16 ? 7u : 0u);
  REFUSED(LATER(hipMemsetD2D32)(words.data, 16, 7, 20, 1), hipErrorInvalidValue);
}

SCENARIO(memory_fills_no_more_of_a_row_than_its_width) {
  if (!is_seven()) return;
  DeviceArray<u32> words(16);
  CHECK(LATER(hipMemsetD2D32)(words.data, 32, 7, 4, 2));
  EXPECT(words.read()[8] == 7 && words.read()[9] == 0);
}

SCENARIO(memory_attributes_have_amds_widths) {
  DeviceArray<char> memory(1000);
  unsigned words[2] = {0, 0xdead}, two = 2;
  CHECK(hipPointerGetAttribute(words, HIP_POINTER_ATTRIBUTE_RANGE_SIZE, memory.data + 5));
  EXPECT(words[0] == 1000 && words[1] == 0xdead);
  hipPointer_attribute attributes[] = {HIP_POINTER_ATTRIBUTE_P2P_TOKENS, HIP_POINTER_ATTRIBUTE_MEMORY_TYPE};
  void* answers[] = {&words[0], &words[1]};
  CHECK(hipDrvPointerGetAttributes(2, attributes, answers, memory.data));
  EXPECT(words[1] == hipMemoryTypeDevice);
  REFUSED(hipPointerSetAttribute(&two, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, memory.data), hipErrorInvalidValue);
  void* mapped;
  CHECK(hipHostGetDevicePointer(&mapped, memory.data, 0));
  EXPECT(mapped == memory.data);
}

SCENARIO(memory_copies_boxes) {
  u8 source[4][5][6], whole[4][5][6];
  std::iota(&source[0][0][0], &source[0][0][0] + sizeof source, 1);
  hipExtent all = make_hipExtent(6, 5, 4);
  hipPitchedPtr volume = ask(hipMalloc3D, all);
  CHECK(hipMemset3D(volume, 200, all));
  hipMemcpy3DParms in{}, out{};
  in.srcPtr = make_hipPitchedPtr(source, 6, 6, 5), in.srcPos = make_hipPos(0, 1, 2);
  in.dstPtr = out.srcPtr = volume, in.dstPos = make_hipPos(3, 2, 1);
  in.extent = make_hipExtent(2, 3, 2), in.kind = out.kind = hipMemcpyDefault;
  out.dstPtr = make_hipPitchedPtr(whole, 6, 6, 5), out.extent = all;
  CHECK(hipMemcpy3DAsync(&in));
  CHECK(hipMemcpy3D(&out));
  for (int z = 0; z < 4; z++)
    for (int y = 0; y < 5; y++)
      for (int x = 0; x < 6; x++) {
        bool inside = x >= 3 && x < 5 && y >= 2 && z >= 1 && z < 3;
        EXPECT_EQ(int(whole[z][y][x]), inside ? int(source[z + 1][y - 1][x - 3]) : 200);
      }
  CHECK(hipMemcpy2D(whole, 2, (u8*)volume.ptr + 7 * volume.pitch + 3, volume.pitch, 2, 3, hipMemcpyDeviceToHost));
  EXPECT_EQ(int(whole[0][0][5]), int(source[2][3][1]));
  REFUSED(hipMemcpy2D(whole, 2, volume.ptr, volume.pitch, 3, 2, hipMemcpyDeviceToHost), hipErrorInvalidPitchValue);
  CHECK(hipMemcpy2D(whole, 2, volume.ptr, volume.pitch, 3, 0, hipMemcpyDeviceToHost));
  out.dstPtr.pitch = 5;
  REFUSED(hipMemcpy3D(&out), hipErrorInvalidPitchValue);
  out.dstPtr.xsize = 5;
  REFUSED(hipMemcpy3D(&out), hipErrorInvalidValue);
  in.dstPos.z = 3;
  REFUSED(hipMemcpy3D(&in), hipErrorInvalidValue);
  CHECK(hipFree(volume.ptr));
}

SCENARIO(memory_of_the_host_is_reached_by_kernels) {
  int *pinned, *managed;
  std::vector<int> own(64, 1);
  CHECK(hipHostMalloc(&pinned, 256, hipHostMallocMapped));
  CHECK(hipMallocManaged(&managed, 256));
  EXPECT(describe(own.data()).type == hipMemoryTypeUnregistered);
  CHECK(hipHostRegister(own.data(), 256, 0));
  CHECK(hipHostRegister(own.data(), 256, 0));
  for (int* memory : {pinned, managed, own.data()}) {
    std::fill_n(memory, 64, 1);
    add<<<1, 64>>>((int*)describe(memory).devicePointer, 2);
    CHECK(hipDeviceSynchronize());
    EXPECT_EQ(memory[63], 3);
    EXPECT(describe(memory + 63).type == (memory == managed ? hipMemoryTypeManaged : hipMemoryTypeHost));
  }
  CHECK(hipHostUnregister(own.data()));
  REFUSED(hipHostUnregister(own.data()), hipErrorHostMemoryNotRegistered);
  CHECK(hipHostFree(pinned));
  CHECK(hipFree(managed));
}

SCENARIO(memory_advice_reads_back_by_range) {
  char* managed;
  CHECK(hipMallocManaged(&managed, 8192));
  CHECK(hipMemAdvise(managed, 4096, hipMemAdviseSetPreferredLocation, 1));
  CHECK(hipMemPrefetchAsync(managed, 8192, hipCpuDeviceId));
  auto read = [&](hipMemRangeAttribute attribute, size_t bytes) {
    int value;
    CHECK(hipMemRangeGetAttribute(&value, 4, attribute, managed, bytes));
    return value;
  };
  EXPECT_EQ(read(hipMemRangeAttributePreferredLocation, 4096), 1);
  EXPECT_EQ(read(hipMemRangeAttributePreferredLocation, 8192), hipInvalidDeviceId);
  EXPECT_EQ(read(hipMemRangeAttributeLastPrefetchLocation, 8192), hipCpuDeviceId);
  REFUSED(hipStreamAttachMemAsync(nullptr, managed, 0, hipMemAttachSingle), hipErrorInvalidValue);
  CHECK(hipFree(managed));
}

inline void reuse_in_stream_order(bool is_held_up) {
  Stream stream;
  hipMemPool_t pool = ask(hipDeviceGetDefaultMemPool, 0);
  auto read = [&](hipMemPoolAttr attribute) {
    size_t value;
    CHECK(hipMemPoolGetAttribute(pool, attribute, &value));
    return value;
  };
  size_t before = free_bytes(), most = before / kMiB * 3 / 4 * kMiB, chunk = is_seven() ? 32 * kMiB : 1;
  DeviceArray<int> result(1);
  Gate gate(stream);
  if (!is_held_up) gate.open();
  for (int round = 1; round <= 3; round++) {
    int* memory;
    CHECK(hipMallocAsync(&memory, most, stream));
    EXPECT_EQ(read(hipMemPoolAttrUsedMemCurrent), most);
    CHECK(hipMemsetD32Async(memory, round, 1, stream));
    CHECK(hipMemcpyAsync(result.data, memory, 4, hipMemcpyDefault, stream));
    CHECK(hipFreeAsync(memory, stream));
  }
  if (is_held_up) EXPECT_EQ(read(hipMemPoolAttrReservedMemCurrent), (most + chunk - 1) / chunk * chunk);
  gate.open();
  EXPECT_EQ(result.read()[0], 3);
  // HIP 7.2 may keep one chunk.
  EXPECT(read(hipMemPoolAttrReservedMemCurrent) <= (is_held_up ? 0 : chunk));
  EXPECT_EQ(read(hipMemPoolAttrUsedMemHigh), most);
  REFUSED(hipMemPoolDestroy(pool), hipErrorInvalidValue);
}

SCENARIO(pools_reuse_in_stream_order) { reuse_in_stream_order(false); }
SCENARIO(pools_reuse_without_waiting) { reuse_in_stream_order(true); }

SCENARIO(pools_refuse_unknown_devices) {
  int devices = ask(hipGetDeviceCount);
  hipMemPool_t pool = ask(hipDeviceGetDefaultMemPool, 0), none;
  hipMemAccessDesc access{{hipMemLocationTypeDevice, devices}, hipMemAccessFlagsProtReadWrite};
  REFUSED(hipMemPoolSetAccess(pool, &access, 1), hipErrorInvalidDevice);
  REFUSED(hipMemPoolSetAccess(pool, &access, devices + 1), hipErrorInvalidDevice);
  REFUSED(hipDeviceGetDefaultMemPool(&none, devices), hipErrorInvalidDevice);
  REFUSED(hipDeviceGetMemPool(&none, devices), hipErrorInvalidValue);
  REFUSED(hipDeviceSetMemPool(devices, pool), hipErrorInvalidValue);
}

SCENARIO(virtual_memory_maps_blocks_side_by_side_and_twice) {
  hipMemAllocationProp properties{};
  properties.type = hipMemAllocationTypePinned, properties.location = {hipMemLocationTypeDevice, 0};
  size_t unit = ask(hipMemGetAllocationGranularity, &properties, hipMemAllocationGranularityMinimum), before = free_bytes();
  char* base = (char*)ask(hipMemAddressReserve, 4 * unit, 0, nullptr, 0);
  auto first = ask(hipMemCreate, unit, &properties, 0), second = ask(hipMemCreate, unit, &properties, 0);
  CHECK(hipMemMap(base, unit, 0, first, 0));
  CHECK(hipMemMap(base + unit, unit, 0, second, 0));
  CHECK(hipMemMap(base + 2 * unit, unit, 0, first, 0));
  REFUSED(hipMemMap(base, unit, 0, second, 0), hipErrorInvalidValue);
  CHECK(hipMemRelease(first));
  CHECK(hipMemRelease(second));
  EXPECT_EQ(free_bytes(), before - 2 * unit);
  REFUSED(hipMemset(base, 0, 4), hipErrorInvalidValue);
  hipMemAccessDesc access{properties.location, hipMemAccessFlagsProtReadWrite};
  CHECK(hipMemSetAccess(base, 3 * unit, &access, 1));
  CHECK(hipMemsetD32(base, 40, 2 * unit / 4));
  add<<<1, 64>>>((int*)(base + unit) - 32, 2);
  EXPECT_EQ(fetch((int*)(base + unit)), 42);
  EXPECT_EQ(fetch((int*)(base + 3 * unit) - 1), 42);
  REFUSED(hipMemset(base, 0, 3 * unit + 1), hipErrorInvalidValue);
  REFUSED(hipMemAddressFree(base, 4 * unit), hipErrorInvalidValue);
  CHECK(hipMemUnmap(base, 3 * unit));
  REFUSED(hipMemcpy(&unit, base, 1, hipMemcpyDefault), hipErrorInvalidValue);
  CHECK(hipMemAddressFree(base, 4 * unit));
  EXPECT_EQ(free_bytes(), before);
}

SCENARIO(copies_between_pinned_buffers_wait) {
  Stream stream;
  int *from, *to;
  CHECK(hipHostMalloc(&from, 4));
  CHECK(hipHostMalloc(&to, 4));
  *from = *to = 0;
  add<<<1, 1, 0, stream>>>(from, 7);
  CHECK(hipMemcpyAsync(to, from, 4, hipMemcpyHostToHost, stream));
  EXPECT_EQ(*to, 7);
  CHECK(hipHostFree(from));
  CHECK(hipHostFree(to));
}

SCENARIO(memory_knows_its_coherence_and_only_managed_takes_advice) {
  DeviceArray<int> device(64);
  int *pinned, answer;
  CHECK(hipHostMalloc(&pinned, 256));
  CHECK(hipMemRangeGetAttribute(&answer, 4, hipMemRangeAttributeCoherencyMode, device.data, 256));
  EXPECT_EQ(answer, int(hipMemRangeCoherencyModeCoarseGrain));
  CHECK(hipMemRangeGetAttribute(&answer, 4, hipMemRangeAttributeCoherencyMode, pinned, 256));
  EXPECT_EQ(answer, int(hipMemRangeCoherencyModeFineGrain));
  REFUSED(hipMemAdvise(device.data, 256, hipMemAdviseSetReadMostly, 0), hipErrorInvalidValue);
  REFUSED(hipMemRangeGetAttribute(&answer, 4, hipMemRangeAttributeReadMostly, pinned, 256), hipErrorInvalidValue);
  CHECK(hipHostFree(pinned));
}

SCENARIO(pinned_memory_with_flags_is_coherent_only_if_they_ask_for_it) {
  auto is_coherent = [](unsigned flags) {
    int *pinned, answer;
    CHECK(hipHostMalloc(&pinned, 256, flags));
    CHECK(hipMemRangeGetAttribute(&answer, 4, hipMemRangeAttributeCoherencyMode, pinned, 256));
    CHECK(hipHostFree(pinned));
    return answer == hipMemRangeCoherencyModeFineGrain;
  };
  EXPECT_EQ(is_coherent(hipHostMallocPortable), false);
  EXPECT_EQ(is_coherent(hipHostMallocWriteCombined), false);
  EXPECT_EQ(is_coherent(hipHostMallocPortable | hipHostMallocMapped), true);
  EXPECT_EQ(is_coherent(hipHostMallocPortable | hipHostMallocCoherent), true);
  EXPECT_EQ(is_coherent(hipHostMallocMapped | hipHostMallocNonCoherent), false);
}

SCENARIO(clearing_memory_clears_what_was_touched_and_no_more) {
  constexpr size_t kBytes = 16 * kMiB;
  char* memory;
  CHECK(hipMalloc(&memory, kBytes));
  for (size_t at : {size_t(0), size_t(1), 5 * kMiB, kBytes - 2, kBytes - 1}) CHECK(hipMemset(memory + at, 7, 1));
  CHECK(hipMemset(memory + 1, 0, kBytes - 2));
  std::vector<char> bytes(kBytes);
  CHECK(hipMemcpy(bytes.data(), memory, kBytes, hipMemcpyDefault));
  EXPECT(bytes.front() == 7 && bytes.back() == 7 && std::count(bytes.begin(), bytes.end(), 0) == kBytes - 2);
  CHECK(hipFree(memory));
}
