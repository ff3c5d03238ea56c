// Memory that is used after it was freed, or is never freed.

__global__ void read_after_free(int* out, const int* in) {
  out[threadIdx.x] = in[threadIdx.x];  // <- read_after_free
}
CASE(read_after_free, "use-after-free") {
  int *in, *out = zeros(64);
  MUST(GPU(Malloc)(&in, 256));  // <- read_after_free
  MUST(GPU(Memset)(in, 0, 256));
  if (bug) MUST(GPU(Free)(in));  // <- read_after_free
  read_after_free<<<1, 64>>>(out, in);
  if (!bug) MUST(GPU(Free)(in));
}

// An ordinary allocator would hand the same addresses out again.
__global__ void freed_and_reallocated(int* out) {
  out[threadIdx.x] = 1;  // <- freed_and_reallocated
}
CASE(freed_and_reallocated, "use-after-free") {
  int* old;
  MUST(GPU(Malloc)(&old, 256));
  MUST(GPU(Free)(old));
  int* fresh = zeros(64);
  freed_and_reallocated<<<1, 64>>>(bug ? old : fresh);
}

__global__ void freed_in_stream(int* out) {
  out[threadIdx.x] = 1;  // <- freed_in_stream
}
CASE(freed_in_stream, "use-after-free") {
  GPU(Stream_t) stream;
  int* memory;
  MUST(GPU(StreamCreate)(&stream));
  MUST(GPU(MallocAsync)(&memory, 256, stream));
  if (bug) MUST(GPU(FreeAsync)(memory, stream));  // <- freed_in_stream
  freed_in_stream<<<1, 64, 0, stream>>>(memory);
  if (!bug) MUST(GPU(FreeAsync)(memory, stream));
}

__global__ void freed_by_graph(int* out) {
  out[threadIdx.x] = 1;  // <- freed_by_graph
}
CASE(freed_by_graph, "use-after-free") {
  GPU(Stream_t) stream;
  GPU(Graph_t) graph;
  GPU(GraphExec_t) executable;
  int* memory;
  MUST(GPU(StreamCreate)(&stream));
  MUST(GPU(StreamBeginCapture)(stream, GPU(StreamCaptureModeGlobal)));
  MUST(GPU(MallocAsync)(&memory, 256, stream));
  freed_by_graph<<<1, 64, 0, stream>>>(memory);
  MUST(GPU(FreeAsync)(memory, stream));
  MUST(GPU(StreamEndCapture)(stream, &graph));
  MUST(GPU(GraphInstantiateWithFlags)(&executable, graph, 0));
  MUST(GPU(GraphLaunch)(executable, stream));
  if (bug) freed_by_graph<<<1, 64, 0, stream>>>(memory);
  if (!bug) MUST(GPU(GraphLaunch)(executable, stream));
}

CASE(leaked_device_memory, "leak") {
  void* memory;
  MUST(GPU(Malloc)(&memory, 4000));  // <- leaked_device_memory
  if (!bug) MUST(GPU(Free)(memory));
}

CASE(leaked_pinned_memory, "leak") {
  void* memory;
  MUST(GPU(HostAlloc)(&memory, 4000, 0));  // <- leaked_pinned_memory
  if (!bug) MUST(GPU(FreeHost)(memory));
}
