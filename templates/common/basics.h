// The little of the standard library that targets need, and scalar integer arithmetic.
// The target defines ADJGEN_INLINE before it includes this file.
#pragma once

#include "common/arguments.h"

namespace adjgen {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;

template <bool condition, class A, class B> struct Choice { using type = A; };
template <class A, class B> struct Choice<false, A, B> { using type = B; };
template <bool condition, class A, class B> using Either = typename Choice<condition, A, B>::type;

template <class To, class From>
ADJGEN_INLINE To reinterpret(From value) {
#ifdef __CUDACC_RTC__  // NVRTC has only this builtin, and GCC before 11 only the other
  return __builtin_bit_cast(To, value);
#else
  To result;
  __builtin_memcpy(&result, &value, sizeof result);
  return result;
#endif
}

// How many terms a sum gathers in `real` before it moves them to a double.
constexpr int flush_steps = 64;

constexpr i64 greatest_integer = 0x7fffffffffffffff, least_integer = -greatest_integer - 1;

ADJGEN_INLINE i64 floor_quotient(i64 a, i64 b) {
  // The instruction would trap on the least integer over -1.
  if (b == 0 || b == -1) return i64(u64(a) * u64(b));
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

ADJGEN_INLINE i64 to_integer(real x) {
  return x >= real(-0x1p63) && x < real(0x1p63) ? i64(x) : least_integer;
}

// The nearest bfloat16 to a float that is not NaN, from the bits of one float or of each in a vector.
template <class Bits>
ADJGEN_INLINE Bits nearest_bfloat16(Bits bits) { return (bits + 0x7fff + (bits >> 16 & 1)) >> 16; }

}  // namespace adjgen
