// Matrix products over any semiring. A block of `most_lanes` threads takes a tile of the target at a time,
// and passes both operands through shared memory. Each thread keeps 4 × 4 totals in registers.
#pragma once

#include "cuda/memory.h"
#include "common/products.h"

namespace adjgen {
namespace tiles {

constexpr int side = 64, own_side = 4, threads_across = side / own_side;
constexpr int deepest = 64 / sizeof(real);
static_assert(threads_across * threads_across == most_lanes);

// An operand's part of a tile, by depth and then by row or column. The padding spreads it over the banks.
using Panel = real[deepest][side + 4];

template <int which>
ADJGEN_INLINE Panel& panel() {
  ADJGEN_SHARED Panel values;
  return values;
}

// Neighbouring threads read neighbouring elements, whichever way the operand lies.
template <class AnyView>
ADJGEN_INLINE void fill(Panel& panel, AnyView view, i64 offset, i64 step, i64 depth_step, i64 length, i64 depth) {
  ADJGEN_NO_UNROLL
  for (u32 number = thread_index(); number < deepest * side; number += most_lanes) {
    const int position = step == 1 ? number % side : number / deepest;
    const int index = step == 1 ? number / side : number % deepest;
    panel[index][position] = load(view, offset + position * step + index * depth_step, position < length && index < depth);
  }
}

template <class Step>
ADJGEN_INLINE void combine_panels(real (&totals)[own_side][own_side], int depth, Step step) {
  const int first_row = thread_index() / threads_across, first_column = thread_index() % threads_across;
  ADJGEN_NO_UNROLL
  for (int index = 0; index < depth; ++index) {
    ADJGEN_UNROLL
    for (int own = 0; own < own_side * own_side; ++own) {
      real& total = totals[own / own_side][own % own_side];
      total = step(total, panel<0>()[index][first_row * own_side + own / own_side],
                   panel<1>()[index][first_column + own % own_side * threads_across]);
    }
  }
}

}  // namespace tiles

template <class Combine, class Target, class Left, class Right, class Step>
ADJGEN_INLINE void contract(Matrix<View<Target>> target, Matrix<Left> left, Matrix<Right> right, i64 rows,
                            i64 columns, i64 depth, bool replaces, Step step) {
  using namespace tiles;
  ADJGEN_NO_UNROLL
  for (i64 top = 0; top < rows; top += side) {
    ADJGEN_NO_UNROLL
    for (i64 start = 0; start < columns; start += side) {
      real totals[own_side][own_side];
      ADJGEN_UNROLL
      for (int own = 0; own < own_side * own_side; ++own)
        totals[own / own_side][own % own_side] = Combine::template identity<real>();
      ADJGEN_NO_UNROLL
      for (i64 index = 0; index < depth; index += deepest) {
        fill(panel<0>(), left.view, left.offset + top * left.row_step + index * left.column_step, left.row_step,
             left.column_step, rows - top, depth - index);
        fill(panel<1>(), right.view, right.offset + index * right.row_step + start * right.column_step,
             right.column_step, right.row_step, columns - start, depth - index);
        barrier();
        combine_panels(totals, int(minimum(depth - index, deepest)), step);
        barrier();
      }
      ADJGEN_UNROLL
      for (int own = 0; own < own_side * own_side; ++own) {
        const i64 row = top + thread_index() / threads_across * own_side + own / own_side;
        const i64 column = start + thread_index() % threads_across + own % own_side * threads_across;
        if (row < rows && column < columns) {
          Target& element = target.view.data[target.offset + row * target.row_step + column];
          const Target total = totals[own / own_side][own % own_side];
          element = replaces ? total : Combine::apply(element, total);
        }
      }
    }
  }
}

}  // namespace adjgen
