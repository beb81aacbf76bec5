// Arithmetic on one thread's values. These names hide CUDA's, which are ambiguous for mixed operands.
#pragma once

#include "cuda/lanes.h"

namespace adjgen {

constexpr real infinity = __builtin_bit_cast(float, 0x7f800000);
constexpr real not_a_number = __builtin_bit_cast(float, 0x7fc00000);

template <class To, class From>
ADJGEN_INLINE To cast(From value) { return To(value); }

template <class Condition, class A, class B>
ADJGEN_INLINE Common<A, B> select(Condition condition, A a, B b) {
  return condition ? Common<A, B>(a) : Common<A, B>(b);
}

// The second test lets a NaN win from either side.
template <class A, class B>
ADJGEN_INLINE auto maximum(A a, B b) {
  const auto x = +a;
  const auto y = +b;
  return select((x > y) | (x != x), x, y);
}

template <class A, class B>
ADJGEN_INLINE auto minimum(A a, B b) {
  const auto x = +a;
  const auto y = +b;
  return select((x < y) | (x != x), x, y);
}

template <class T>
ADJGEN_INLINE auto abs(T x) {
  if constexpr (same<Uniform<T>, i64>) return i64(x < 0 ? -u64(i64(x)) : u64(i64(x)));
  else return ::fabs(real(x));
}

template <class T>
ADJGEN_INLINE auto sign(T x) { return select(x > 0, 1, select(x < 0, -1, +x)); }

// ---- Real functions ----

#define ADJGEN_UNARY(name) ADJGEN_INLINE real name(real x) { return ::name(x); }
ADJGEN_UNARY(floor) ADJGEN_UNARY(ceil) ADJGEN_UNARY(sqrt) ADJGEN_UNARY(rsqrt) ADJGEN_UNARY(cbrt)
ADJGEN_UNARY(exp) ADJGEN_UNARY(expm1) ADJGEN_UNARY(erf) ADJGEN_UNARY(erfc)
ADJGEN_UNARY(log) ADJGEN_UNARY(log1p) ADJGEN_UNARY(log2) ADJGEN_UNARY(log10)
ADJGEN_UNARY(asin) ADJGEN_UNARY(acos) ADJGEN_UNARY(atan)
ADJGEN_UNARY(sinh) ADJGEN_UNARY(cosh) ADJGEN_UNARY(tanh)
ADJGEN_UNARY(asinh) ADJGEN_UNARY(acosh) ADJGEN_UNARY(atanh)
#undef ADJGEN_UNARY

ADJGEN_INLINE real round(real x) { return ::rint(x); }
ADJGEN_INLINE real pow(real x, real y) { return ::pow(x, y); }
ADJGEN_INLINE real hypot(real x, real y) { return ::hypot(x, y); }
ADJGEN_INLINE real atan2(real y, real x) { return ::atan2(y, x); }
ADJGEN_INLINE real fma(real a, real b, real c) { return ::fma(a, b, c); }

// ---- Integers and conversions ----

ADJGEN_INLINE i64 wrapping_multiply(i64 a, i64 b) { return i64(u64(a) * u64(b)); }
ADJGEN_INLINE i64 floor_divide(i64 a, i64 b) { return floor_quotient(a, b); }
ADJGEN_INLINE i64 modulo(i64 a, i64 b) { return b == 0 ? 0 : i64(a - u64(floor_divide(a, b)) * b); }
ADJGEN_INLINE i64 shift_left(i64 a, i64 count) { return u64(count) < 64 ? i64(u64(a) << count) : 0; }
ADJGEN_INLINE i64 shift_right(i64 a, i64 count) { return a >> (u64(count) < 64 ? count : 63); }

template <class T>
ADJGEN_INLINE real to_real(T value) { return real(value); }

ADJGEN_INLINE bool in_range(i64 index, i64 size) { return u64(index) < u64(size); }

}  // namespace adjgen
