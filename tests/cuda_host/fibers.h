// What an emulated kernel asks of the library in fibers.cpp.
#pragma once

#pragma GCC visibility push(default)
extern "C" {

struct FiberPosition {
  int thread, threads, block, blocks;
};
extern FiberPosition fiber_position;

void fiber_block_barrier();

// Waits for the other threads of the warp, and returns the 32 words that they all gave.
const long long* fiber_exchange(long long word);

// Exchanges `word`, and returns a bit for each thread that gave `wanted`.
unsigned fiber_find(long long word, long long wanted);

// These need the compiler's support library, which kernels are not linked with.
int fiber_count_bits(unsigned bits);
float fiber_half_to_float(unsigned short bits);
unsigned short fiber_float_to_half(float value);

// Ends the launch with an error.
[[noreturn]] void fiber_fail(const char* message);

struct FiberArgument {
  const char* bytes;
  int size;
};
}
#pragma GCC visibility pop
