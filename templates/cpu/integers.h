// Integer functions, and conversions to and from reals.
// Some are templates only so that they are not compiled unless used.
#pragma once

#include "cpu/lanes.h"

namespace adjgen {

ADJGEN_INLINE i64 maximum(i64 a, i64 b) { return a > b ? a : b; }
ADJGEN_INLINE i64 minimum(i64 a, i64 b) { return a < b ? a : b; }

// 0 <= index < size, for a size that is not negative. The sign bits tell, which spares two comparisons.
template <class T>
ADJGEN_INLINE auto in_range(T index, i64 size) {
  if constexpr (is_uniform<T>) {
    return u64(index) < u64(size);
  } else {
    const Ints signs = (Ints(index) - size) & (Ints(index) ^ -1);
    if constexpr (single_precision) return Mask(convert<Flag<real>>((signs.as<u64>() >> 32).as<i64>()) >> 31);
    else return signs < 0;
  }
}

// ---- Conversions ----

// Before AVX-512, x86 converts only 32-bit integers. But in a double near this, the low bits are the integer.
constexpr double integer_bias = 0x1.8p52;

template <class Integers>
ADJGEN_INLINE auto small_to_doubles(Integers small) {
  return (small + reinterpret<i64>(integer_bias)).template as<double>() - integer_bias;
}

// Every form goes through double, so that all round alike.
template <class T>
ADJGEN_INLINE Common<T, real> to_real(T integer) {
  if constexpr (is_uniform<T>) {
    return real(double(integer));
  } else if constexpr (same<T, Lane>) {
    const bool fits = u64(integer.first() + (1 << 30)) < u64(1) << 31;
    if (__builtin_expect(fits, true)) return convert<real>(Pack<i32>::numbered() + i32(integer.first()));
    return to_real(Ints(integer));
  } else if constexpr (same<T, Spaced>) {
    return to_real(Ints(integer));
  } else {
    const auto high = (integer.template as<u64>() >> 32 ^ 0x80000000).template as<i64>() - 0x80000000;
    return convert<real>(small_to_doubles(high) * 0x1p32 + small_to_doubles(integer & 0xffffffff));
  }
}

template <class Parts>
ADJGEN_RARE Ints to_large_integers(Pack<real, Parts> x) {
  Ints result;
  for (int lane = 0; lane < lanes; ++lane) result.set(lane, to_integer(x[lane]));
  return result;
}

template <class Parts>
ADJGEN_INLINE Ints to_integer(Pack<real, Parts> x) {
  return all(x * x < real(0x1p60)) ? convert<i64>(convert<i32>(x))
                                   : to_large_integers(x.detached()).detached();
}

// ---- Products and shifts ----

template <class A, class B>
ADJGEN_INLINE auto wrapping_multiply(A a, B b) { return Common<A, B>(a) * Common<A, B>(b); }

// A count outside 0..63 shifts everything out.
template <class A, class B>
ADJGEN_INLINE auto shift_left(A value, B count) {
  using T = Common<A, B>;
  const Common<B, B> bits = count;
  return select((bits >= 0) & (bits < 64), T(value) << T(bits & 63), 0);
}

template <class A, class B>
ADJGEN_INLINE auto shift_right(A value, B count) {
  using T = Common<A, B>;
  const Common<B, B> bits = count;
  return T(value) >> T(select((bits >= 0) & (bits < 64), bits, 63));
}

// ---- Division ----

template <class Integers>
ADJGEN_RARE Ints large_floor_quotient(Integers a, Integers b) {
  for (int lane = 0; lane < lanes; ++lane) a.set(lane, floor_quotient(a[lane], b[lane]));
  return a;
}

// There is no vector instruction, but the quotient of two small integers in double has the right floor.
template <class Integers>
ADJGEN_INLINE Ints floor_quotient(Integers a, Integers b) {
  constexpr i64 small = i64(1) << 50;
  if (any((((a + small) | (b + small)) & -2 * small) != 0)) {
    return large_floor_quotient(a.detached(), b.detached()).detached();
  }
  const auto quotient = small_to_doubles(a) / small_to_doubles(b);
  const auto biased = quotient + integer_bias;
  const auto excess = (quotient - (biased - integer_bias) + 0.0).template as<u64>() >> 63;
  return select(b == 0, 0,
                biased.template as<i64>() - reinterpret<i64>(integer_bias) - excess.template as<i64>());
}

template <class T>
ADJGEN_INLINE bool is_constant_power_of_two(T value) {
  return __builtin_constant_p(value) && value > 0 && (value & (value - 1)) == 0;
}

template <class A, class B>
ADJGEN_INLINE auto floor_divide(A a, B b) {
  using T = Common<A, B>;
  if constexpr (is_uniform<B>) {
    if (is_constant_power_of_two(b)) return T(a) >> __builtin_ctzll(b);
  }
  return floor_quotient(T(a), T(b));
}

template <class A, class B>
ADJGEN_INLINE auto modulo(A a, B b) {
  using T = Common<A, B>;
  if constexpr (is_uniform<B>) {
    if (b > 0 && (b & (b - 1)) == 0) return T(a) & T(b - 1);
    // Most remainders wrap an index that is at most one period out.
    const T wrapped = select(T(a) < 0, T(a) + T(b), select(T(a) < T(b), T(a), T(a) - T(b)));
    if (!__builtin_constant_p(b) && b > 0 && all(in_range(wrapped, b))) return wrapped;
  }
  return select(b == 0, 0, T(a) - floor_divide(a, b) * T(b));
}

}  // namespace adjgen
