// Copies, fills and frees that name the wrong memory.

CASE(copy_past_end, "bad-copy") {
  int host[101] = {}, *device = zeros(100);
  MAY(GPU(Memcpy)(device, host, (bug ? 101 : 100) * sizeof(int), GPU(MemcpyHostToDevice)));  // <- copy_past_end
}

CASE(fill_past_end, "bad-copy") {
  int* device = zeros(100);
  MAY(GPU(Memset)(device + 50, 0, (bug ? 100 : 50) * sizeof(int)));  // <- fill_past_end
}

CASE(copy_after_free, "bad-copy") {
  int host[64], *device;
  MUST(GPU(Malloc)(&device, sizeof host));
  MUST(GPU(Memset)(device, 0, sizeof host));
  if (bug) MUST(GPU(Free)(device));                                      // <- copy_after_free
  MAY(GPU(Memcpy)(host, device, sizeof host, GPU(MemcpyDeviceToHost)));  // <- copy_after_free
  if (!bug) MUST(GPU(Free)(device));
}

CASE(freed_twice, "bad-free") {
  void* memory;
  MUST(GPU(Malloc)(&memory, 256));
  MUST(GPU(Free)(memory));          // <- freed_twice
  if (bug) MAY(GPU(Free)(memory));  // <- freed_twice
}

CASE(inner_pointer_freed, "bad-free") {
  int* memory;
  MUST(GPU(Malloc)(&memory, 256));
  if (bug) MAY(GPU(Free)(memory + 1));  // <- inner_pointer_freed
  MUST(GPU(Free)(memory));
}

CASE(host_pointer_freed, "bad-free") {
  void* memory = malloc(256);
  MUST(GPU(Free)(nullptr));
  if (bug) MAY(GPU(Free)(memory));  // <- host_pointer_freed
  free(memory);
}
