// Stands in for the CUDA target's header of this name. It includes no system header, to compile quickly.
#pragma once

#include "fibers.h"

#define ADJGEN_INLINE inline
#define ADJGEN_RARE inline
#define ADJGEN_BODY
#define ADJGEN_TABLE constexpr
#define ADJGEN_SHARED static  // blocks run one at a time
#define ADJGEN_UNROLL
#define ADJGEN_NO_UNROLL
#define ADJGEN_GLOBAL(name, ...)                                                                         \
  static void name(__VA_ARGS__);                                                                         \
  extern "C" __attribute__((visibility("default"))) void start_##name(const FiberArgument* arguments) { \
    start_kernel(name, arguments);                                                                       \
  }                                                                                                      \
  static void name(__VA_ARGS__)

template <class T>
T kernel_argument(FiberArgument argument) {
  if (argument.size != sizeof(T)) fiber_fail("an argument's size differs from the kernel's parameter");
  T value;
  __builtin_memcpy(&value, argument.bytes, sizeof(T));
  return value;
}

template <class First, class Second>
void start_kernel(void (*kernel)(First, Second), const FiberArgument* arguments) {
  kernel(kernel_argument<First>(arguments[0]), kernel_argument<Second>(arguments[1]));
}

// ---- CUDA's maths library, from the host's ----

#define ADJGEN_UNARY(name)                 \
  extern "C" double name(double) noexcept; \
  inline float name(float x) { return __builtin_##name##f(x); }
#define ADJGEN_BINARY(name)                        \
  extern "C" double name(double, double) noexcept; \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); }
ADJGEN_UNARY(fabs) ADJGEN_UNARY(floor) ADJGEN_UNARY(ceil) ADJGEN_UNARY(rint)
ADJGEN_UNARY(sqrt) ADJGEN_UNARY(cbrt)
ADJGEN_UNARY(exp) ADJGEN_UNARY(expm1) ADJGEN_UNARY(erf) ADJGEN_UNARY(erfc)
ADJGEN_UNARY(log) ADJGEN_UNARY(log1p) ADJGEN_UNARY(log2) ADJGEN_UNARY(log10)
ADJGEN_UNARY(asin) ADJGEN_UNARY(acos) ADJGEN_UNARY(atan)
ADJGEN_UNARY(sinh) ADJGEN_UNARY(cosh) ADJGEN_UNARY(tanh)
ADJGEN_UNARY(asinh) ADJGEN_UNARY(acosh) ADJGEN_UNARY(atanh)
ADJGEN_BINARY(pow) ADJGEN_BINARY(hypot) ADJGEN_BINARY(atan2)
#undef ADJGEN_UNARY
#undef ADJGEN_BINARY

extern "C" double fma(double, double, double) noexcept;
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrt(float x) { return float(rsqrt(double(x))); }
inline void sincos(double x, double* sine, double* cosine) {
  *sine = __builtin_sin(x);
  *cosine = __builtin_cos(x);
}

namespace adjgen {

inline int thread_index() { return fiber_position.thread; }
inline int thread_count() { return fiber_position.threads; }
inline int block_index() { return fiber_position.block; }
inline int block_count() { return fiber_position.blocks; }

inline void barrier() { fiber_block_barrier(); }
inline void warp_barrier() { fiber_exchange(0); }

template <class T>
T shuffle(T value, int source) {
  long long word = 0;
  __builtin_memcpy(&word, &value, sizeof(T));
  __builtin_memcpy(&value, fiber_exchange(word) + source, sizeof(T));
  return value;
}

template <class T>
T shuffle_xor(T value, int distance) { return shuffle(value, thread_index() % 32 ^ distance); }

inline unsigned matching(long long key) { return fiber_find(key, key); }
inline unsigned ballot(bool condition) { return fiber_find(condition, true); }
inline int count_bits(unsigned bits) { return fiber_count_bits(bits); }

template <class T>
T read_only(const T* address) { return *address; }

// A fiber is never interrupted.
template <class T>
void atomic_add(T* address, T value) { *address += value; }

inline long long compare_and_swap(long long* address, long long expected, long long desired) {
  const long long seen = *address;
  if (seen == expected) *address = desired;
  return seen;
}

inline float half_to_float(unsigned short bits) { return fiber_half_to_float(bits); }
inline unsigned short float_to_half(float value) { return fiber_float_to_half(value); }

}  // namespace adjgen
