// The basic functions of reals, and tools for the others. `Pack` has the varying forms of the first few.
// The rest of the maths is templates over `real` and `Reals`, which therefore give the same bits.
#pragma once

#include "cpu/integers.h"
#include "common/zero.h"

namespace adjgen {

template <> struct TraitsOf<Zero> : TraitsOf<real> {};

// A plain 0 for a Zero, which a pack can then be made from.
ADJGEN_INLINE real lowered(Zero) { return 0; }
template <class T> ADJGEN_INLINE T lowered(T value) { return value; }

// Converts a number, or each lane of a pack.
template <class To, class From>
ADJGEN_INLINE auto cast(From value) {
  if constexpr (is_uniform<From>) return To(value);
  else return convert<To>(value);
}

constexpr real infinity = __builtin_inff();
constexpr real not_a_number = __builtin_nanf("");

constexpr real by_precision(double for_float, double for_double) {
  return real(single_precision ? for_float : for_double);
}

ADJGEN_INLINE real fma(real a, real b, real c) {
  return native::has_fma ? native::scalar_fma(a, b, c) : a * b + c;
}
ADJGEN_INLINE real sqrt(real x) { return native::scalar_sqrt(x); }
ADJGEN_INLINE real at_least(real x, real limit) { return limit > x ? limit : x; }
ADJGEN_INLINE real at_most(real x, real limit) { return limit < x ? limit : x; }

// Partial buffers hold doubles whatever `real` is.
ADJGEN_INLINE float maximum(float a, float b) { return b != b || b > a ? b : a; }
ADJGEN_INLINE float minimum(float a, float b) { return b != b || b < a ? b : a; }
ADJGEN_INLINE double maximum(double a, double b) { return b != b || b > a ? b : a; }
ADJGEN_INLINE double minimum(double a, double b) { return b != b || b < a ? b : a; }

ADJGEN_INLINE real round(real x) { return native::round<native::to_nearest_even>(x - Reals::Register{})[0]; }
ADJGEN_INLINE real floor(real x) { return native::round<native::downwards>(x - Reals::Register{})[0]; }
ADJGEN_INLINE real ceil(real x) { return native::round<native::upwards>(x - Reals::Register{})[0]; }

// ---- Bits ----

constexpr int mantissa_bits = single_precision ? 23 : 52;
constexpr int exponent_bias = single_precision ? 127 : 1023;
constexpr Word sign_bit = Word(1) << (8 * sizeof(real) - 1);

// Adding this rounds a small real to an integer, which is then in the sum's lowest bits.
constexpr real rounding_bias = by_precision(0x1.8p23, 0x1.8p52);

ADJGEN_INLINE Word bits_of(real x) { return reinterpret<Word>(x); }
ADJGEN_INLINE Words bits_of(Reals x) { return x.as<Word>(); }
ADJGEN_INLINE real from_bits(Word bits) { return reinterpret<real>(bits); }
ADJGEN_INLINE Reals from_bits(Words bits) { return bits.as<real>(); }

template <class T>
ADJGEN_INLINE auto abs(T x) {
  if constexpr (same<Uniform<T>, i64>) return maximum(Common<T, T>(x), -Common<T, T>(x));
  else if constexpr (!is_uniform<T>) return from_bits(bits_of(x) & ~sign_bit);
  else return real(__builtin_fabs(x));
}

// `value`, negated where the sign bit of `x` is set.
template <class T>
ADJGEN_INLINE T times_sign_of(T value, T x) { return from_bits(bits_of(value) ^ (bits_of(x) & sign_bit)); }

template <class T>
ADJGEN_INLINE T sign(T x) { return select(x > 0, 1, select(x < 0, -1, x)); }

// ---- Tools ----

// The coefficients begin with the constant.
template <int term = 0, class T, int size>
ADJGEN_INLINE T polynomial(T x, const real (&coefficients)[size]) {
  if constexpr (term == size - 1) return coefficients[term];
  else return fma(polynomial<term + 1>(x, coefficients), x, coefficients[term]);
}

// x - multiple * c, for a constant c given as the sum of ever smaller pieces.
template <int piece = 0, class T, int size>
ADJGEN_INLINE T subtract_multiple(T x, T multiple, const real (&pieces)[size]) {
  if constexpr (piece == size) return x;
  else return subtract_multiple<piece + 1>(fma(multiple, -pieces[piece], x), multiple, pieces);
}

// a * b + c, where the sum nearly cancels and so needs the whole product, even without the instruction.
template <class T>
ADJGEN_INLINE T exact_fma(T a, T b, T c) {
  if constexpr (native::has_fma) {
    return fma(a, b, c);
  } else {
    constexpr Word upper_half = ~Word(0) << (mantissa_bits / 2 + 1);
    const T a_high = from_bits(bits_of(a) & upper_half), a_low = a - a_high;
    const T b_high = from_bits(bits_of(b) & upper_half), b_low = b - b_high;
    return a_high * b_high + c + a_high * b_low + a_low * b_high + a_low * b_low;
  }
}

// ---- Roots ----

template <class T>
ADJGEN_INLINE T rsqrt(T x) { return real(1) / sqrt(x); }

template <class A, class B>
ADJGEN_INLINE auto hypot(A first, B second) {
  using T = Common<A, B>;
  constexpr real extreme = by_precision(0x1p50, 0x1p500), rescale = by_precision(0x1p100, 0x1p600);
  const T a = abs(first), b = abs(second), larger = at_least(a, b);
  const T scale = select(larger > extreme, 1 / rescale, select(larger < 1 / extreme, rescale, real(1)));
  const T inverse_scale = from_bits(2 * bits_of(real(1)) - bits_of(scale));
  const T x = a * scale, y = b * scale;
  return select((a == infinity) | (b == infinity), infinity, sqrt(fma(x, x, y * y)) * inverse_scale);
}

}  // namespace adjgen
