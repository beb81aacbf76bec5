// Values that are known to be zero at compile time, and rows of values.
// The target defines ADJGEN_INLINE and declares `select` before it includes this file.
#pragma once

#include "common/arguments.h"

namespace adjgen {

// What an absent gradient reads as. The compiler may not drop `0 * x`, so the type does.
// The operations are friends so that they cost nothing to look up where no operand is a Zero.
struct Zero {
  ADJGEN_INLINE constexpr operator real() const { return 0; }

  friend ADJGEN_INLINE Zero operator-(Zero) { return {}; }

  friend ADJGEN_INLINE Zero operator+(Zero, Zero) { return {}; }
  template <class T> friend ADJGEN_INLINE T operator+(Zero, T b) { return b; }
  template <class T> friend ADJGEN_INLINE T operator+(T a, Zero) { return a; }

  friend ADJGEN_INLINE Zero operator-(Zero, Zero) { return {}; }
  template <class T> friend ADJGEN_INLINE T operator-(Zero, T b) { return -b; }
  template <class T> friend ADJGEN_INLINE T operator-(T a, Zero) { return a; }

  friend ADJGEN_INLINE Zero operator*(Zero, Zero) { return {}; }
  template <class T> friend ADJGEN_INLINE Zero operator*(Zero, T) { return {}; }
  template <class T> friend ADJGEN_INLINE Zero operator*(T, Zero) { return {}; }

  template <class T> friend ADJGEN_INLINE Zero operator/(Zero, T) { return {}; }

  friend ADJGEN_INLINE Zero fma(Zero, Zero, Zero) { return {}; }
  template <class C> friend ADJGEN_INLINE C fma(Zero, Zero, C c) { return c; }
  template <class B> friend ADJGEN_INLINE Zero fma(Zero, B, Zero) { return {}; }
  template <class A> friend ADJGEN_INLINE Zero fma(A, Zero, Zero) { return {}; }
  template <class B, class C> friend ADJGEN_INLINE C fma(Zero, B, C c) { return c; }
  template <class A, class C> friend ADJGEN_INLINE C fma(A, Zero, C c) { return c; }
  template <class A, class B> friend ADJGEN_INLINE auto fma(A a, B b, Zero) { return a * b; }

  template <class Condition>
  friend ADJGEN_INLINE Zero select(Condition, Zero, Zero) { return {}; }
  template <class Condition, class T>
  friend ADJGEN_INLINE auto select(Condition condition, Zero, T b) { return select(condition, real(0), b); }
  template <class Condition, class T>
  friend ADJGEN_INLINE auto select(Condition condition, T a, Zero) { return select(condition, a, real(0)); }
};

template <class T, class Fallback>
ADJGEN_INLINE T or_default(T value, Fallback) { return value; }

template <class Fallback>
ADJGEN_INLINE Fallback or_default(Zero, Fallback fallback) { return fallback; }

// Several results of one call, numbered from 0.
template <class T, int size>
struct Row {
  T values[size];

  ADJGEN_INLINE T operator[](i64 index) const { return values[index]; }
};

}  // namespace adjgen
