// The ways to combine values, and reductions over serial steps.
// Before it includes this file the target declares `infinity`, `maximum`, `minimum`, `cast` and `Uniform`.
#pragma once

#include "common/basics.h"
#include "common/zero.h"

namespace adjgen {

// `identity` takes a scalar type; `apply` takes uniform or varying values.
struct Add {
  template <class Scalar> static ADJGEN_INLINE constexpr Scalar identity() { return 0; }
  template <class T> static ADJGEN_INLINE T apply(T a, T b) { return a + b; }
};

struct Multiply {
  template <class Scalar> static ADJGEN_INLINE constexpr Scalar identity() { return 1; }
  template <class T> static ADJGEN_INLINE T apply(T a, T b) { return a * b; }
};

struct Max {
  template <class Scalar> static ADJGEN_INLINE constexpr Scalar identity() {
    if constexpr (same<Scalar, i64>) return least_integer;
    else return -infinity;
  }
  template <class T> static ADJGEN_INLINE T apply(T a, T b) { return maximum(a, b); }
};

struct Min {
  template <class Scalar> static ADJGEN_INLINE constexpr Scalar identity() {
    if constexpr (same<Scalar, i64>) return greatest_integer;
    else return infinity;
  }
  template <class T> static ADJGEN_INLINE T apply(T a, T b) { return minimum(a, b); }
};

template <class Combine, class T> constexpr bool changes_nothing = same<Combine, Add> && same<T, Zero>;

template <class Combine, class T, bool wanted = true, bool nonzero = true>
struct Running {
  static constexpr bool flushes = wanted && nonzero && same<Combine, Add> && same<Uniform<T>, real>;

  template <class Value>
  ADJGEN_INLINE void add(Value value) {
    if constexpr (wanted && nonzero && !changes_nothing<Combine, Value>) {
      recent = Combine::apply(recent, T(Either<same<Value, Zero>, Uniform<T>, Value>(value)));
      ++terms;
    }
  }

  // Leaves -0 behind: the compiler may drop an addition of that, but not of +0.
  ADJGEN_INLINE void flush() {
    if constexpr (flushes) {
      earlier = earlier + cast<double>(recent);
      recent = real(-0.0);
      has_flushed = true;
      terms = 0;
    }
  }

  // For the end of an inner loop, which may be short.
  ADJGEN_INLINE void flush_if_full() { if (terms >= flush_steps / 2) flush(); }

  ADJGEN_INLINE auto value() const {
    if constexpr (!nonzero) return Zero{};
    else if constexpr (!wanted) return T(0);
    else if constexpr (flushes) return has_flushed ? cast<real>(earlier + cast<double>(recent)) : recent;
    else return recent;
  }

  T recent = Combine::template identity<Uniform<T>>();
  decltype(cast<double>(T())) earlier = -0.0;
  bool has_flushed = false;
  int terms = 0;  // in `recent`
};

}  // namespace adjgen
