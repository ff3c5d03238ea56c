// Calls, recursion and function pointers.
#pragma once
#include "../harness/cases.h"

CALLED u32 scramble(u32 value) { return (value ^ value >> 15) * 0x2c1b3c6d; }
CALLED u32 halve(u32 value) { return value / 2; }
CALLED u32 scramble_twice(u32 value) { return scramble(scramble(value) + 1); }

CASE(direct_calls, 2, 70) {
  u32 kept = t.random(), value = scramble(kept);
  if (value & 1) value = scramble_twice(value);
  for (u32 i = 0; i < kept % 4; i++) value += scramble(i);
  PUT(value), PUT(kept);
}

// The same function with uniform, consecutive and scattered arguments.
CALLED u32 fetch(const u32* words, u32 index) { return words[index]; }
CASE(one_function_many_shapes, 2, 128) {
  PUT(fetch(t.input<u32>(), blockIdx.x));
  PUT(fetch(t.input<u32>(), t.id));
  PUT(fetch(t.input<u32>(), t.random() % 5000));
}

struct Large {
  u32 words[24];
  f64 scale;
};
CALLED Large reversed(Large value, u8 a, i16 b, f32 c, u64 d) {
  Large result{{}, value.scale * c};
  for (int i = 0; i < 24; i++) result.words[i] = value.words[23 - i] + a * i + b + (d >> i);
  return result;
}
CASE(arguments_on_the_stack, 2, 50) {
  Large value{{}, f64(t.id)};
  for (int i = 0; i < 24; i++) value.words[i] = t.random(i);
  value = reversed(value, t.id, -i16(t.id), 1.5f, u64(t.random()) << 9);
  PUT(value.words[0]), PUT(value.words[t.id % 24]), PUT(value.scale);
}

CALLED u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) * 3 ^ fibonacci(n - 2); }
CALLED u32 climb(u32 depth, u32* below);
CALLED u32 descend(u32 depth, u32* below) { return depth ? climb(depth - 1, below) * 3 + 1 : *below; }
CALLED u32 climb(u32 depth, u32* below) {
  u32 here = *below + depth;
  return descend(depth, &here) ^ here;
}
// Shallow enough for HIP's default stack of 1 KiB.
CASE(recursion, 2, 70) {
  u32 seed = t.random();
  PUT(fibonacci(seed % 6));
  PUT(descend(seed % 3, &seed));
}

using Function = u32 (*)(u32);
CALLED u32 apply(Function function, u32 value) { return function(value + 1); }
CASE(function_pointers, 3, 70) {
  Function volatile table[] = {scramble, halve, scramble_twice};
  PUT(table[blockIdx.x](t.random()));
  PUT(table[t.random() % 3](t.random(1)));
  if (t.id % 5) PUT(apply(table[t.id % 3], t.id));
}

struct Shape {
  u32 size;
  BOTH virtual u32 area() const { return size; }
};
struct Square : Shape {
  BOTH u32 area() const override { return size * size; }
};
CALLED u32 area_of(const Shape* shape) { return shape->area(); }
CASE(virtual_calls, 2, 70) {
  Shape line;
  Square square;
  line.size = square.size = t.id;
  PUT(area_of(t.random() & 1 ? &line : &square));
}

// A callee gets the thread's coordinates and the launch's sizes through registers of its own.
CALLED u32 position() {
  return threadIdx.x + 10 * threadIdx.y + 100 * threadIdx.z + 1000 * blockIdx.y + 10000 * blockDim.y +
         100000 * gridDim.z;
}
CASE(coordinates_in_a_callee, dim3(1, 3, 2), dim3(5, 3, 7)) { PUT(position()); }
