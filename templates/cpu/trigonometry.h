// The circular functions and their inverses.
#pragma once

#include "cpu/arithmetic.h"
#include "cpu/coefficients.h"

namespace adjgen {

// Up to here the pieces of pi/2 reduce an angle accurately.
constexpr real angle_limit = native::has_fma ? by_precision(1e5, 1e12) : by_precision(6e3, 1e6);

// Larger angles need hundreds of digits of pi, so those lanes go to the C library.
template <bool cosine>
ADJGEN_RARE real mend_large_angles(real x, real result) {
  return abs(x) > angle_limit ? real(cosine ? __builtin_cos(x) : __builtin_sin(x)) : result;
}

template <bool cosine>
ADJGEN_RARE Reals mend_each_lane(Reals x, Reals result) {
  for (int lane = 0; lane < lanes; ++lane) result.set(lane, mend_large_angles<cosine>(x[lane], result[lane]));
  return result;
}

template <bool cosine>
ADJGEN_INLINE Reals mend_large_angles(Reals x, Reals result) {
  return mend_each_lane<cosine>(x.detached(), result.detached()).detached();
}

template <class T>
ADJGEN_INLINE T without_quarter_turns(T x, T turns) {
  if constexpr (native::has_fma) return subtract_multiple(x, turns, Constants::half_pi_pieces);
  else return subtract_multiple(x, turns, Constants::half_pi_short_pieces);
}

template <class T>
ADJGEN_INLINE Row<T, 2> sincos(T x) {
  const T biased = fma(x, Constants::two_over_pi, rounding_bias);
  const T angle = without_quarter_turns(x, biased - rounding_bias), square = angle * angle;
  const T sine = angle * polynomial(square, Constants::sin), cosine = polynomial(square, Constants::cos);

  // A quarter turn takes (sin, cos) to (cos, -sin), and a half turn negates both.
  const auto turns = bits_of(biased);
  const auto even = (turns & 1) == 0;
  const auto negation = turns << (8 * sizeof(real) - 2) & sign_bit;
  T first = from_bits(bits_of(select(even, sine, cosine)) ^ negation);
  T second = from_bits(bits_of(select(even, cosine, -sine)) ^ negation);
  if (any(abs(x) > angle_limit)) {
    first = mend_large_angles<false>(x, first);
    second = mend_large_angles<true>(x, second);
  }
  return {first, second};
}

template <class T> ADJGEN_INLINE T sin(T x) { return sincos(x)[0]; }
template <class T> ADJGEN_INLINE T cos(T x) { return sincos(x)[1]; }

template <class T>
ADJGEN_INLINE T tan(T x) {
  const auto wave = sincos(x);
  return wave[0] / wave[1];
}

// ---- Inverses ----

// The angle of the point (run, rise). Neither is negative, and they are not both zero or both infinite.
template <class T>
ADJGEN_INLINE T first_quadrant_angle(T rise, T run) {
  const auto steep = rise > run;
  const T ratio = select(steep, run, rise) / select(steep, rise, run), square = ratio * ratio;
  const T angle = fma(ratio * square, polynomial(square, Constants::atan), ratio);
  return select(steep, Constants::half_pi - angle, angle);
}

template <class T>
ADJGEN_INLINE T atan(T x) { return times_sign_of(first_quadrant_angle(abs(x), T(1)), x); }

template <class A, class B>
ADJGEN_INLINE auto atan2(A y, B x) {
  using T = Common<A, B>;
  const T rise = abs(y), run = abs(x);
  const T diagonal = select(run == 0, real(0), Constants::half_pi / 2);
  const T angle = select(rise == run, diagonal, first_quadrant_angle(rise, run));
  const auto leftwards = (bits_of(x) & sign_bit) != 0;
  return times_sign_of(select(leftwards, 2 * Constants::half_pi - angle, angle), T(y));
}

template <class T>
ADJGEN_INLINE T other_leg(T x) { return sqrt(native::has_fma ? fma(-x, x, 1) : (1 - x) * (1 + x)); }

template <class T>
ADJGEN_INLINE T asin(T x) { return times_sign_of(first_quadrant_angle(abs(x), other_leg(x)), x); }

template <class T>
ADJGEN_INLINE T acos(T x) {
  const T angle = first_quadrant_angle(other_leg(x), abs(x));
  return select(x < 0, 2 * Constants::half_pi - angle, angle);
}

}  // namespace adjgen
