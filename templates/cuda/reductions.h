// Reductions over steps and across a block. Their order depends only on the block's size.
#pragma once

#include "cuda/arithmetic.h"
#include "common/zero.h"

namespace adjgen {

struct Add {
  template <class T> static ADJGEN_INLINE T identity() { return 0; }
  template <class T> static ADJGEN_INLINE T apply(T a, T b) { return a + b; }
};

struct Multiply {
  template <class T> static ADJGEN_INLINE T identity() { return 1; }
  template <class T> static ADJGEN_INLINE T apply(T a, T b) { return a * b; }
  static ADJGEN_INLINE i64 apply(i64 a, i64 b) { return wrapping_multiply(a, b); }
};

struct Max {
  template <class T> static ADJGEN_INLINE T identity() {
    if constexpr (is_same<T, i64>) return least_integer;
    else return -infinity;
  }
  template <class T> static ADJGEN_INLINE T apply(T a, T b) { return maximum(a, b); }
};

struct Min {
  template <class T> static ADJGEN_INLINE T identity() {
    if constexpr (is_same<T, i64>) return greatest_integer;
    else return infinity;
  }
  template <class T> static ADJGEN_INLINE T apply(T a, T b) { return minimum(a, b); }
};

// Combines one value from each thread of the block. All threads call it, and all get the same bits.
template <class Combine, class T>
ADJGEN_INLINE T across_block(T value) {
  ADJGEN_UNROLL
  for (int distance = warp_size / 2; distance > 0; distance /= 2)
    value = Combine::apply(value, shuffle_xor(value, distance));
  // Threads see the operands in different orders, which decides between the two zeros in a max or min.
  if (warp_count() == 1) return is_same<Combine, Add> ? value : shuffle(value, 0);

  ADJGEN_SHARED T of_warp[most_warps];
  barrier();  // the previous reduction has been read
  if (index_in_warp() == 0) of_warp[warp_index()] = value;
  barrier();
  value = of_warp[0];
  ADJGEN_NO_UNROLL
  for (int warp = 1; warp < warp_count(); ++warp) value = Combine::apply(value, of_warp[warp]);
  return value;
}

template <class Combine, class T>
ADJGEN_INLINE auto across(T value, Lane lane) {
  if constexpr (is_same<T, Zero>) return value;
  else return across_block<Combine>(select(lane.active(), value, Combine::template identity<Plain<T>>()));
}

template <class Combine, class Declared, bool wanted = true, bool nonzero = true>
class Running {
 public:
  template <class Term>
  ADJGEN_INLINE void add(Term term) {
    if constexpr (wanted && nonzero && !(is_same<Term, Zero> && is_same<Combine, Add>))
      recent = Combine::apply(recent, T(term));
  }

  ADJGEN_INLINE void flush() {
    if constexpr (is_narrow_sum) {
      earlier += recent;
      recent = 0;
    }
  }

  ADJGEN_INLINE auto value() const {
    if constexpr (!nonzero) return Zero();
    else if constexpr (!wanted) return T(0);
    else if constexpr (is_narrow_sum) return T(earlier + recent);
    else return recent;
  }

 private:
  using T = Plain<Declared>;
  static constexpr bool is_narrow_sum = is_same<Combine, Add> && is_same<T, float>;

  T recent = Combine::template identity<T>();
  double earlier = 0;
};

// The threads' own results meet in a tree, which loses too little to need doubles.
template <class Combine, class T, bool wanted = true, bool nonzero = true>
class Total {
 public:
  template <class Term>
  ADJGEN_INLINE void add(Term term, Lane lane) {
    if (lane.active()) own.add(term);
  }

  ADJGEN_INLINE void flush() { own.flush(); }

  ADJGEN_INLINE auto value() const {
    if constexpr (wanted && nonzero) return across_block<Combine>(own.value());
    else return own.value();
  }

 private:
  Running<Combine, T, wanted, nonzero> own;
};

}  // namespace adjgen
