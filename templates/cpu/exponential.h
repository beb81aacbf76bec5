// The exponential, and the hyperbolic functions that follow from it.
#pragma once

#include "cpu/arithmetic.h"
#include "cpu/coefficients.h"

namespace adjgen {

// Further from zero than this, the result rounds to 0 or infinity.
constexpr real exponential_limit = by_precision(104.0, 746.0);

// exp(x) = 4^n exp(r), with |r| <= log 2. Multiplying by 2^n twice gives denormals and overflow for free.
template <class T>
struct Exponential {
  T root_scale;  // 2^n
  T remainder;   // r
  T slope;       // (exp(r) - 1) / r

  // Takes x + correction, for x within `exponential_limit`.
  template <class Correction = Zero>
  ADJGEN_INLINE explicit Exponential(T x, Correction correction = {}) {
    constexpr real bias = rounding_bias + exponent_bias;
    const T biased = fma(x, Constants::log2_e / 2, bias);
    root_scale = from_bits(bits_of(biased) << mantissa_bits);
    remainder = subtract_multiple(x, biased - bias, Constants::log_4_pieces) + correction;
    slope = polynomial(remainder, Constants::exp);
  }

  ADJGEN_INLINE T times(T factor) const {
    return fma(remainder, slope, 1) * factor * root_scale * root_scale;
  }
  ADJGEN_INLINE T value() const { return times(1); }

  // Right until 4^n overflows.
  ADJGEN_INLINE T minus_one() const {
    const T scale = root_scale * root_scale;
    return fma(remainder * slope, scale, -(1 - scale));
  }
};

// A product that underflows is slow, so what is too low moves to where the bits of 2^n are those of 0.
template <class T>
ADJGEN_INLINE T without_underflow(T x) {
  return select(x < -exponential_limit, -2 * exponent_bias * Constants::log_2, x);
}

template <class T>
ADJGEN_INLINE T within_exponential_limit(T x) { return at_most(without_underflow(x), exponential_limit); }

template <class T>
ADJGEN_INLINE Exponential<T> decay_of(T x) {
  return Exponential<T>(without_underflow(from_bits(bits_of(x) | sign_bit)));
}

// From here on, exp(x) - 1 and exp(x) round alike.
constexpr real one_is_negligible = 40;

template <class T>
ADJGEN_INLINE T exp(T x) { return Exponential<T>(within_exponential_limit(x)).value(); }

template <class T>
ADJGEN_INLINE T expm1(T x) {
  const Exponential<T> exponential(within_exponential_limit(x));
  return select(x > one_is_negligible, exponential.value(), exponential.minus_one());
}

// These overload the general form in common/special.h.
ADJGEN_INLINE real exp_of_minus_abs(real x) { return decay_of(x).value(); }
template <class Parts>
ADJGEN_INLINE auto exp_of_minus_abs(Pack<real, Parts> x) { return decay_of(x).value(); }

template <class T>
ADJGEN_INLINE T tanh(T x) {
  const T decay_minus_one = decay_of(x + x).minus_one();
  return times_sign_of(decay_minus_one / (-2 - decay_minus_one), x);
}

template <class T>
ADJGEN_INLINE T sinh(T x) {
  const Exponential<T> exponential(at_most(abs(x), exponential_limit));
  const T growth = exponential.minus_one();
  const T moderate = real(0.5) * (growth + growth / (growth + 1));
  return times_sign_of(select(abs(x) > one_is_negligible, exponential.times(0.5), moderate), x);
}

template <class T>
ADJGEN_INLINE T cosh(T x) {
  const T half = Exponential<T>(at_most(abs(x), exponential_limit)).times(0.5);
  return half + real(0.25) / half;
}

}  // namespace adjgen
