// sin, cos and tan. CUDA's own keep an array for huge arguments, which gives every caller a stack frame.
#pragma once

#include "cuda/arithmetic.h"
#include "common/zero.h"

namespace adjgen {
namespace quarter_turns {

// x = whole * pi/2 + rest, with |rest| about pi/4 at most. Only the last two bits of `whole` count.
struct Reduced {
  int whole;
  float rest;
};

// Subtracts pi/2 in three parts, each exactly.
ADJGEN_INLINE Reduced reduce_moderate(float x) {
  constexpr float rounder = 0x1.8p23f;  // leaves the nearest integer in the last bits of a sum
  const float shifted = ::fma(x, 0x1.45f306p-1f, rounder), whole = shifted - rounder;
  float rest = ::fma(whole, -0x1.921fb4p0f, x);
  rest = ::fma(whole, -0x1.4442d0p-24f, rest);
  return {reinterpret<int>(shifted), ::fma(whole, -0x1.84698ap-48f, rest)};
}

// The binary digits of 2/pi, behind a word of zeros.
ADJGEN_TABLE u32 two_over_pi[] = {0,          0xa2f9836e, 0x4e441529, 0xfc2757d1,
                                  0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};

ADJGEN_INLINE u32 digits_from(u32 position) {
  const u32* words = two_over_pi + position / 32;
  return (u64(words[0]) << 32 | words[1]) >> (32 - position % 32);
}

// Multiplies by the 96 digits of 2/pi that matter at x's exponent: earlier ones add only whole turns.
ADJGEN_RARE Reduced reduce_huge(float x) {
  const u32 bits = reinterpret<u32>(x), position = (bits >> 23 & 0xff) - 120;
  const u64 significand = (bits & 0x7fffff) | 0x800000;
  u64 turns = significand * (u64(digits_from(position)) << 32 | digits_from(position + 32)) +
              (significand * digits_from(position + 64) >> 32);  // in units of 2^-62 quarter turns
  if (x < 0) turns = -turns;
  const u64 whole = (turns + (u64(1) << 61)) >> 62;
  const float rest = float(double(i64(turns - (whole << 62))) * 0x1.921fb54442d18p-62);
  return {int(whole), rest + (x - x)};  // NaN for an infinite x
}

}  // namespace quarter_turns

ADJGEN_INLINE Row<float, 2> sine_and_cosine(float x) {
  const auto [whole, rest] =
      ::fabs(x) > 1e5f ? quarter_turns::reduce_huge(x) : quarter_turns::reduce_moderate(x);
  // The polynomials of the Cephes library.
  const float square = rest * rest;
  const float odd = ::fma(::fma(-1.9515295891e-4f, square, 8.3321608736e-3f), square, -1.6666654611e-1f);
  const float even = ::fma(::fma(2.4433157118e-5f, square, -1.3887316255e-3f), square, 4.1666645683e-2f);
  const float sine = ::fma(odd * square + 0.0f, rest, rest);  // the zero keeps the sign of sin(-0)
  const float cosine = ::fma(::fma(even, square, -0.5f), square, 1.0f);
  const float first = whole & 1 ? cosine : sine, second = whole & 1 ? -sine : cosine;
  return {{whole & 2 ? -first : first, whole & 2 ? -second : second}};
}

ADJGEN_INLINE Row<double, 2> sine_and_cosine(double x) {
  Row<double, 2> wave;
  ::sincos(x, &wave.values[0], &wave.values[1]);
  return wave;
}

ADJGEN_INLINE Row<real, 2> sincos(real x) { return sine_and_cosine(x); }
ADJGEN_INLINE real sin(real x) { return sincos(x)[0]; }
ADJGEN_INLINE real cos(real x) { return sincos(x)[1]; }

ADJGEN_INLINE real tan(real x) {
  const auto wave = sincos(x);
  return wave[0] / wave[1];
}

}  // namespace adjgen
