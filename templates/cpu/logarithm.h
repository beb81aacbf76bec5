// Logarithms, powers and the inverse hyperbolic functions.
#pragma once

#include "cpu/exponential.h"

namespace adjgen {

constexpr real least_normal = by_precision(0x1p-126, 0x1p-1022);

// x = 2^exponent (1 + fraction), with 1 + fraction between sqrt(1/2) and sqrt(2).
template <class T>
struct Decomposed {
  T exponent, fraction;
};

// `x` is positive and normal. `shift` is added to the exponent.
template <class T>
ADJGEN_INLINE Decomposed<T> decompose(T x, T shift) {
  constexpr real unit = Word(1) << mantissa_bits;  // its lowest bit is worth 1
  const Word lowest = bits_of(Constants::root_half);
  const auto bits = bits_of(x) + (bits_of(real(1)) - lowest);
  return {from_bits(bits >> mantissa_bits | bits_of(unit)) + (shift - (unit + exponent_bias)),
          from_bits((bits & (Word(unit) - 1)) + lowest) - 1};
}

template <class T>
ADJGEN_INLINE Decomposed<T> decompose_even_denormal(T x, T shift) {
  const auto denormal = x < least_normal;
  return decompose(x * select(denormal, real(0x1p60), real(1)), select(denormal, shift - 60, shift));
}

// log(x) where that is not finite, and `finite` elsewhere.
template <class T>
ADJGEN_INLINE T with_special_logarithms(T x, T finite) {
  return select(x > 0, select(x == infinity, x, finite), select(x == 0, -infinity, not_a_number));
}

template <class T>
ADJGEN_INLINE bool all_positive_and_normal(T x) { return all((x >= least_normal) & (x < infinity)); }

// Takes any x. Where the logarithm is not finite, the exponent is that logarithm.
template <class T>
ADJGEN_INLINE Decomposed<T> decompose(T x) {
  if (__builtin_expect(all_positive_and_normal(x), true)) return decompose(x, T(0));
  return decompose_even_denormal(x, with_special_logarithms(x, T(0)));
}

// log(1 + f) = 2 atanh(s) = 2s + s^3 P(s^2), with s = f / (2 + f).
// Writing f - sf for 2s damps the rounding error of s.
template <class T, int size>
ADJGEN_INLINE T log1p_by_series(T fraction, const real (&coefficients)[size]) {
  const T ratio = fraction / (fraction + 2), square = ratio * ratio;
  return fma(fma(square, polynomial(square, coefficients), -fraction), ratio, fraction);
}

// This overloads the general form in common/special.h.
ADJGEN_INLINE real log1p_of_fraction(real fraction) {
  return log1p_by_series(fraction, Constants::log_to_two);
}
template <class Parts>
ADJGEN_INLINE auto log1p_of_fraction(Pack<real, Parts> fraction) {
  return log1p_by_series(fraction, Constants::log_to_two);
}

template <class T>
ADJGEN_INLINE T log(T x) {
  const auto [exponent, fraction] = decompose(x);
  return fma(exponent, Constants::log_2, log1p_by_series(fraction, Constants::log));
}

template <class T>
ADJGEN_INLINE T log2(T x) {
  const auto [exponent, fraction] = decompose(x);
  return fma(log1p_by_series(fraction, Constants::log), Constants::log2_e, exponent);
}

// The exponent's share has extra bits, so that powers of ten give whole numbers.
template <class T>
ADJGEN_INLINE T log10(T x) {
  const auto [exponent, fraction] = decompose(x);
  const T small = fma(log1p_by_series(fraction, Constants::log), Constants::log10_e, exponent * Constants::log10_2_error);
  return fma(exponent, Constants::log10_2, small);
}

template <class T>
ADJGEN_INLINE T log1p(T x) {
  const T sum = x + 1, exponent = decompose(sum, T(0)).exponent;
  // The fraction is taken from x, not from the rounded sum. 2^-exponent alone could be denormal.
  const T scale =
      from_bits(bits_of((rounding_bias + exponent_bias + 2) - exponent) << mantissa_bits) * real(0.25);
  const T result = fma(exponent, Constants::log_2, log1p_by_series(fma(x, scale, scale - 1), Constants::log));
  const T signed_result = from_bits(bits_of(result) | (bits_of(x) & sign_bit));  // for -0
  if (__builtin_expect(all_positive_and_normal(sum), true)) return signed_result;
  return with_special_logarithms(sum, signed_result);
}

// ---- Powers ----

// A number as a sum of two, the second below the first's last bit.
template <class T>
struct Extended {
  T high, low;

  // Needs |larger| >= |smaller|, or a zero.
  static ADJGEN_INLINE Extended sum(T larger, T smaller) {
    const T high = larger + smaller;
    return {high, (larger - high) + smaller};
  }

  ADJGEN_INLINE Extended times(T factor) const {
    const T product = high * factor;
    return {product, fma(low, factor, exact_fma(high, factor, -product))};
  }
};

// The logarithm of a positive, finite x, with the extra bits that the exponential of a multiple uses up.
// It has no branch, so that the compiler can share it between powers of one base.
template <class T>
ADJGEN_INLINE Extended<T> extended_log(T x) {
  const auto [exponent, fraction] = decompose_even_denormal(x, T(0));
  const T inverse = 1 / (fraction + 2), ratio = fraction * inverse, twice = ratio + ratio,
          square = ratio * ratio;
  const T ratio_error = exact_fma(-ratio, fraction, fraction - twice) * inverse;
  auto total = Extended<T>::sum(exponent * (Constants::log_4_pieces[0] / 2), twice);
  T small = fma(ratio_error, fma(square, 2, 2), fma(exponent, Constants::log_4_pieces[1] / 2, total.low));
  if constexpr (single_precision) {
    return Extended<T>::sum(total.high,
                            fma(ratio * square, polynomial(square, Constants::extended_log), small));
  } else {
    // Exponents are eight times as large as in float, so the cubic term needs extra bits too.
    const auto cube = Extended<T>{square, exact_fma(ratio, ratio, -square)}.times(ratio);
    const auto cubic = cube.times(Constants::extended_log[0]);
    const T rest = fma(square, polynomial<1>(square, Constants::extended_log), Constants::two_thirds_error);
    total = Extended<T>::sum(total.high, cubic.high);
    return Extended<T>::sum(total.high, fma(cube.high, rest, small + cubic.low + total.low));
  }
}

template <class A, class B>
ADJGEN_INLINE auto pow(A base_operand, B exponent_operand) {
  using T = Common<A, B>;
  const Common<A, real> base = base_operand, size = abs(base);
  const Common<B, real> exponent = exponent_operand;
  const auto logarithm = extended_log(size);
  const auto product =
      Extended<T>{with_special_logarithms(size, logarithm.high), logarithm.low}.times(exponent);
  const T argument = within_exponential_limit(product.high);
  const T power = Exponential<T>(argument, select(argument == product.high, product.low, real(0))).value();
  const T magnitude = select((size == 1) | (exponent == 0), real(1), power);

  const auto whole = round(exponent) == exponent;
  const auto odd = whole & (round(exponent * real(0.5)) * 2 != exponent);
  const auto undefined = (base < 0) & (base > -infinity) & !whole;
  return select(undefined, not_a_number, select(odd, times_sign_of(magnitude, T(base)), magnitude));
}

template <class T>
ADJGEN_INLINE T cbrt(T x) {
  const T size = abs(x), estimate = Exponential<T>(log(size) * real(1.0 / 3)).value();
  const T refined = fma(size / (estimate * estimate) - estimate, real(1.0 / 3), estimate);
  return select((size > 0) & (size < infinity), times_sign_of(refined, x), x);
}

// ---- Inverse hyperbolic functions ----

// From here on asinh(x) and acosh(x) round to log(2x), and x^2 is soon to overflow.
constexpr real hyperbola_is_straight = 0x1p60;

template <class T>
ADJGEN_INLINE T log1p_or_log_of_twice(T moderate, T x) {
  const auto large = x > hyperbola_is_straight;
  return log1p(select(large, x, moderate)) + select(large, Constants::log_2, real(0));
}

template <class T>
ADJGEN_INLINE T asinh(T x) {
  const T size = abs(x), square = x * x;
  return times_sign_of(log1p_or_log_of_twice(size + square / (1 + sqrt(square + 1)), size), x);
}

template <class T>
ADJGEN_INLINE T acosh(T x) {
  const T excess = select(x < 1, not_a_number, x - 1);
  return log1p_or_log_of_twice(excess + sqrt(fma(excess, excess, excess + excess)), x);
}

template <class T>
ADJGEN_INLINE T atanh(T x) {
  const T size = abs(x);
  return times_sign_of(real(0.5) * log1p((size + size) / (1 - size)), x);
}

}  // namespace adjgen
