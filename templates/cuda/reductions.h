// Reductions across a block. Their order depends only on the block's size.
#pragma once

#include "cuda/arithmetic.h"
#include "common/reductions.h"

namespace adjgen {

// Combines one value from each thread of the block. All threads call it, and all get the same bits.
template <class Combine, class T>
ADJGEN_INLINE T across_block(T value) {
  ADJGEN_UNROLL
  for (int distance = warp_size / 2; distance > 0; distance /= 2)
    value = Combine::apply(value, shuffle_xor(value, distance));
  // Threads see the operands in different orders, which decides between the two zeros in a max or min.
  if (warp_count() == 1) return same<Combine, Add> ? value : shuffle(value, 0);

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
  if constexpr (same<T, Zero>) return value;
  else return across_block<Combine>(select(lane.active(), value, Combine::template identity<Uniform<T>>()));
}

// The threads' own results meet in a tree, which loses too little to need doubles.
template <class Combine, class T, bool wanted = true, bool nonzero = true>
class Total {
 public:
  static constexpr bool flushes = Running<Combine, T, wanted, nonzero>::flushes;

  template <class Term>
  ADJGEN_INLINE void add(Term term, Lane lane) {
    if (lane.active()) own.add(term);
  }

  ADJGEN_INLINE void flush() { own.flush(); }
  ADJGEN_INLINE void flush_if_full() { own.flush_if_full(); }

  ADJGEN_INLINE auto value() const {
    if constexpr (wanted && nonzero) return across_block<Combine>(own.value());
    else return own.value();
  }

 private:
  Running<Combine, T, wanted, nonzero> own;
};

}  // namespace adjgen
