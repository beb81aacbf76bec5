// The operands of `contract`, which each target defines.
#pragma once

#include "common/views.h"

namespace adjgen {

// Element (row, column) is at `offset + row * row_step + column * column_step` of the view.
template <class AnyView>
struct Matrix {
  AnyView view;
  i64 offset, row_step, column_step;
};

template <class AnyView>
ADJGEN_INLINE Matrix<AnyView> matrix(AnyView view, i64 offset, i64 row_step, i64 column_step) {
  return {view, offset, row_step, column_step};
}

// The step of an ordinary matrix product.
struct MultiplyAdd {
  template <class T>
  ADJGEN_INLINE T operator()(T total, T left, T right) const { return fma(left, right, total); }
};

// The step of any other, which combines `term(left, right)` into the total.
template <class Combine, class Term>
struct Combining {
  Term term;

  template <class T>
  ADJGEN_INLINE T operator()(T total, T left, T right) const { return Combine::apply(total, term(left, right)); }
};

template <class Combine, class Term>
ADJGEN_INLINE Combining<Combine, Term> combining(Term term) { return {term}; }

template <class Combine, class Value, class... Ignored>
ADJGEN_INLINE void contract(Matrix<EmptyView<Value>>, Ignored...) {}

}  // namespace adjgen
