// Functions written once for all targets, as templates over `real` and `Reals`.
// Before it includes this file the target defines ADJGEN_INLINE and ADJGEN_FUNCTION, and declares
// `infinity`, `select`, `any`, `fma`, `maximum`, `abs`, `sqrt`, `exp`, `pow`, `log1p` and `sincos`.
#pragma once

#include "common/zero.h"

namespace adjgen {

// An attr is the same for a whole call, so a test of it costs nothing and the usual powers can be quick.
template <class T>
ADJGEN_INLINE T pow_of_attribute(T x, real exponent) {
  if (exponent == 2) return x * x;
  if (exponent == 1) return x;
  if (exponent == 0) return T(1);
  if (exponent == 3) return x * x * x;
  if (exponent == real(0.5)) return sqrt(x);
  if (exponent == -1) return 1 / x;
  return pow(x, exponent);
}

// ---- The logistic family ----
// All start from exp(-|x|), which cannot overflow, and spell it alike so that the compiler shares it.
// A target may overload the two building blocks to make use of their narrow ranges.

template <class T>
ADJGEN_INLINE T exp_of_minus_abs(T x) { return exp(-abs(x)); }

template <class T>
ADJGEN_INLINE T log1p_of_fraction(T fraction) { return log1p(fraction); }

template <class T>
ADJGEN_INLINE T sigmoid(T x) {
  const T decay = exp_of_minus_abs(x);
  const T larger = real(1) / (real(1) + decay);
  return select(x < real(0), decay * larger, larger);
}

template <class T>
ADJGEN_INLINE T sigmoid_slope(T x) {
  const T decay = exp_of_minus_abs(x);
  const T larger = real(1) / (real(1) + decay);
  return decay * larger * larger;
}

template <class T>
ADJGEN_INLINE T softplus(T x) { return maximum(x, real(0)) + log1p_of_fraction(exp_of_minus_abs(x)); }

template <class T>
ADJGEN_INLINE T tanh_slope(T x) { return real(4) * sigmoid_slope(x + x); }

// ---- Spherical Bessel functions ----
// The upward recurrence j(l+1) = (2l+1)/x j(l) - j(l-1) is stable where |x| >= l. Nearer to zero we use
// F(l) = (2l+1)!! j(l) / x^l, a function of u = x^2 that is 1 at the origin and so cannot underflow:
//   F(l) = sum over k of (-u/2)^k / (k! (2l+3)(2l+5)...(2l+2k+1)),
//   F(l-1) = F(l) - u F(l+1) / ((2l+1)(2l+3)), which is stable.
namespace spherical {

// Where the two methods meet. Orders -1 and 0 need the series only to avoid dividing by zero.
ADJGEN_INLINE constexpr double threshold(int high) { return high > 0 ? high : 1e-4; }

// A power of two in which to measure x, so that powers and coefficients stay within float's range.
ADJGEN_INLINE constexpr int unit_for(int high) {
  return high < 8 ? 1 : high < 16 ? 8 : 2 * unit_for(high / 2);
}

// The series alternates, so it is summed at an order high enough that little cancels.
ADJGEN_INLINE constexpr int series_order(int high) {
  const int order = (high * high + 2) / 6 - 1;
  return order > high ? order : high > 0 ? high : 0;
}

ADJGEN_INLINE constexpr double series_coefficient(int order, int term, double unit) {
  if (term == 0) return 1;
  return series_coefficient(order, term - 1, unit) * unit * unit / (-2.0 * term * (2 * (order + term) + 1));
}

// unit^order / (2 order + 1)!!
ADJGEN_INLINE constexpr double normaliser(int order, double unit) {
  return order <= 0 ? 1 : normaliser(order - 1, unit) * unit / (2 * order + 1);
}

template <int exponent, class T>
ADJGEN_INLINE T power(T x) {
  if constexpr (exponent == 0) return T(1);
  else if constexpr (exponent % 2 == 1) return power<exponent - 1>(x) * x;
  else return power<exponent / 2>(x * x);
}

// F(order), from the square of x in units, with as many terms as matter below the threshold.
template <int order, int high, int term = 0, class T>
ADJGEN_INLINE T series(T square) {
  constexpr real coefficient = real(series_coefficient(order, term, unit_for(high)));
  constexpr double next = series_coefficient(order, term + 1, threshold(high));
  constexpr double negligible = sizeof(real) == 4 ? 2e-8 : 4e-17;
  if constexpr (-negligible < next && next < negligible) return T(coefficient);
  else return fma(series<order, high, term + 1>(square), square, T(coefficient));
}

// F(order - 2) from F(order) and F(order - 1).
template <int high, class T>
ADJGEN_INLINE T step_down(int order, T square, T current, T below) {
  constexpr real unit = unit_for(high);
  return fma(square * (unit * unit / real(1 - 4 * order * order)), current, below);
}

// Fills the row from `order` downwards: with j(l) if `times_power`, else with j(l) / x^l.
template <int order, int low, int high, bool times_power, class T>
ADJGEN_INLINE void descend(T* row, T x, T square, T current, T below) {
  if constexpr (order <= high) {
    constexpr real factor = real(normaliser(order, times_power ? unit_for(high) : 1));
    row[order - low] = current * factor;
    if constexpr (times_power) row[order - low] = row[order - low] * power<order>(x);
  }
  if constexpr (order > low) {
    const T next = step_down<high>(order, square, current, below);
    descend<order - 1, low, high, times_power>(row, x, square, below, next);
  }
}

// Overwrites the `near` lanes of the row, from `index` downwards.
template <int index, class Condition, class T>
ADJGEN_INLINE void replace(T* row, Condition near, const T* replacement) {
  row[index] = select(near, replacement[index], row[index]);
  if constexpr (index > 0) replace<index - 1>(row, near, replacement);
}

// Fills the row from `order` upwards, given j(order) and j(order + 1).
template <int order, int low, int high, bool times_power, class T>
ADJGEN_INLINE void ascend(T* row, T inverse, T current, T above) {
  if constexpr (order >= low) {
    if constexpr (times_power) row[order - low] = current;
    else row[order - low] = current * power<order>(inverse);
  }
  if constexpr (order < high) {
    const T next = fma(inverse * real(2 * order + 3), above, -current);
    ascend<order + 1, low, high, times_power>(row, inverse, above, next);
  }
}

template <int low, int high, bool times_power, class T>
ADJGEN_INLINE void far_from_zero(T* row, T x) {
  // Every j(l) tends to zero, so any finite sine will do at infinity. The cosine itself has no limit.
  const auto wave = sincos(low < 0 ? x : select(abs(x) == infinity, T(0), x));
  const T inverse = real(1) / x;
  const T zeroth = wave[0] * inverse;
  if constexpr (low < 0) row[0] = wave[1];
  if constexpr (high >= 0)
    ascend<0, low, high, times_power>(row, inverse, zeroth, (zeroth - wave[1]) * inverse);
}

template <int low, int high, bool times_power, class T>
ADJGEN_INLINE void near_zero(T* row, T x, T square) {
  constexpr real shrink = real(1) / unit_for(high);
  constexpr int start = series_order(high), unrolled = start < high + 8 ? start : high;
  square = square * (shrink * shrink);
  T current = series<start, high>(square), below = series<start - 1, high>(square);
  for (int order = start; order > unrolled; --order) {
    const T next = step_down<high>(order, square, current, below);
    current = below;
    below = next;
  }
  descend<unrolled, low, high, times_power>(row, x * shrink, square, current, below);
}

template <int low, int high, bool times_power, class T>
ADJGEN_INLINE Row<T, high - low + 1> evaluate(T x, T square) {
  const auto near = square < real(threshold(high) * threshold(high));
  Row<T, high - low + 1> row, near_row;
  far_from_zero<low, high, times_power>(row.values, x);
  if (any(near)) {
    near_zero<low, high, times_power>(near_row.values, x, square);
    replace<high - low>(row.values, near, near_row.values);
  }
  return row;
}

}  // namespace spherical

// j(l) at x, for low <= l <= high.
template <int low, int high, class T>
ADJGEN_FUNCTION Row<T, high - low + 1> bessel(T x) { return spherical::evaluate<low, high, true>(x, x * x); }

// j(l) / x^l at x = sqrt(square), which is smooth in the square. Order -1 is cos(x).
template <int low, int high, class T>
ADJGEN_FUNCTION Row<T, high - low + 1> bessel_of_square(T square) {
  return spherical::evaluate<low, high, false>(sqrt(square), square);
}

}  // namespace adjgen
