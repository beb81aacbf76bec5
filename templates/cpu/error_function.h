// The error function and its complement.
#pragma once

#include "cpu/exponential.h"

namespace adjgen {

// With 1 / erfc(x) = (1 + x P(x))^4 = 1 + odds, the quotient is accurate both near 0 and near 1.
template <class T>
ADJGEN_INLINE T erf(T x) {
  const T size = at_most(abs(x), Constants::erf_limit);
  const T fourth_root = size * polynomial(size, Constants::erf);
  const T square_root = fma(fourth_root, fourth_root, fourth_root + fourth_root);
  const T odds = fma(square_root, square_root, square_root + square_root);
  return times_sign_of(odds / (odds + 1), x);
}

// erfc(x) = exp(-x^2) P(t) / (x + c) for x >= 0, with t = (x - c) / (x + c).
template <class T>
ADJGEN_INLINE T erfc(T x) {
  const T size = at_most(abs(x), Constants::erfc_limit), exponent = -size * size;
  const T inverse = 1 / (size + Constants::erfc_centre);
  const T factor = polynomial((size - Constants::erfc_centre) * inverse, Constants::erfc) * inverse;
  const T tail = Exponential<T>(without_underflow(exponent), exact_fma(-size, size, -exponent)).times(factor);
  return select(x < 0, 2 - tail, tail);
}

}  // namespace adjgen
