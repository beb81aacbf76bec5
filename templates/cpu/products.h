// Matrix products over any semiring, a tile of registers at a time.
#pragma once

#include "cpu/memory.h"
#include "common/products.h"

namespace adjgen {
namespace tiles {

// A panel of the right operand, this deep and a tile wide, stays in the first-level cache.
constexpr i64 deepest = 256;

template <class Element>
struct Strided {
  Element* data;
  i64 row_step, column_step;

  ADJGEN_INLINE Strided from(i64 row, i64 column) const {
    return {data + row * row_step + column * column_step, row_step, column_step};
  }
  ADJGEN_INLINE real first() const { return load(view(data), i64(0)); }
};

template <class AnyView>
ADJGEN_INLINE auto strided(Matrix<AnyView> matrix) {
  return Strided<decltype(native::by_value(*matrix.view.data))>{matrix.view.data + matrix.offset, matrix.row_step,
                                                                matrix.column_step};
}

template <class Value>
ADJGEN_INLINE Strided<real> strided(Matrix<EmptyView<Value>>) {
  static real zero = 0;
  return {&zero, 0, 0};
}

template <class Body>
ADJGEN_INLINE void each_register(int width, Body body) {
  for (int first = 0; first < width; first += register_lanes) {
    body(Lane{first, 0, int(minimum(i64(width - first), register_lanes)), register_lanes});
  }
}

template <class Combine, class Target, class Rows, class Parts>
struct Tile;

template <class Combine, class Target, int... row, int... part>
struct Tile<Combine, Target, Sequence<row...>, Sequence<part...>> {
  static constexpr int rows = sizeof...(row), columns = sizeof...(part) * register_lanes;
  using Line = Pack<real, Sequence<part...>>;

  // Rows past `height` repeat the last one, and columns past `width` are padding. Neither is written.
  template <class Left, class Step>
  static ADJGEN_INLINE void run(Strided<Target> target, Strided<Left> left, const real* right, i64 right_step,
                                int height, int width, i64 depth, bool is_first, Step step) {
    const Strided<Left> lines[] = {left.from(row < height ? row : height - 1, 0)...};
    Line totals[] = {(void(row), Line(Combine::template identity<real>()))...};
    for (i64 index = 0; index < depth; ++index, right += right_step) {
      const Line across = {native::read<register_lanes>(right + part * register_lanes)...};
      ((totals[row] = step(totals[row], Line(lines[row].from(0, index).first()), across)), ...);
    }
    if (width == columns && height == rows) {
      (write(target.from(row, 0).data, totals[row], is_first), ...);
    } else {
      real values[rows * columns];
      (write(values + row * columns, totals[row], true), ...);
      write_corner(target, values, height, width, is_first);
    }
  }

 private:
  static ADJGEN_INLINE void write(real* target, Line values, bool is_first) {
    if (!is_first) values = Combine::apply(Line{native::read<register_lanes>(target + part * register_lanes)...}, values);
    (native::write(target + part * register_lanes, values.parts[part]), ...);
  }

  template <class Wider>
  static ADJGEN_INLINE void write(Wider* target, Line values, bool) {
    (widen(target + part * register_lanes, native::half<0>(values.parts[part])), ...);
    (widen(target + part * register_lanes + register_lanes / 2, native::half<1>(values.parts[part])), ...);
  }

  template <class Wider, class Half>
  static ADJGEN_INLINE void widen(Wider* target, Half values) {
    using Wide = OnePart<Wider>;
    const Wide old = native::read<register_lanes / 2>(target);
    native::write(target, Combine::apply(old, Wide(native::convert<typename Wide::Register>(values))).parts[0]);
  }

  ADJGEN_OUTLINED void write_corner(Strided<Target> target, const real* values, int height, int width,
                                    bool is_first) {
    for (int line = 0; line < height; ++line, values += columns) {
      each_register(width, [&](Lane lane) ADJGEN_ALWAYS {
        const Reals terms = load(view(values), lane);
        if (is_first) store(view(target.from(line, 0).data), lane, terms);
        else update<Combine>(view(target.from(line, 0).data), lane, terms);
      });
    }
  }
};

// Copies a panel into rows of `columns` reals.
template <int columns, class Right>
ADJGEN_OUTLINED void pack(real* panel, Strided<Right> right, int width, i64 depth) {
  for (i64 index = 0; index < depth; ++index, panel += columns) {
    if (right.column_step == 1) {
      each_register(width, [&](Lane lane) ADJGEN_ALWAYS {
        native::write(panel + lane.index, load(view(right.from(index, 0).data), lane).parts[0]);
      });
    } else {
      for (int column = 0; column < columns; ++column) {
        panel[column] = column < width ? right.from(index, column).first() : 0;
      }
    }
  }
}

template <class Tile, class Target, class Left, class Right, class Step>
ADJGEN_OUTLINED __attribute__((flatten)) void run_panel(Strided<Target> target, Strided<Left> left,
                                                        Strided<Right> right, i64 rows, int width, i64 depth,
                                                        bool is_first, Step step) {
  alignas(64) real packed[deepest * Tile::columns];
  const real* panel = reinterpret_cast<const real*>(right.data);
  // Rows far apart compete for cache lines, which matters once several tiles read them.
  const bool is_spread = right.row_step > 128 && rows > 2 * Tile::rows;
  if (!same<Right, real> || width < Tile::columns || right.column_step != 1 || is_spread) {
    pack<Tile::columns>(packed, right, width, depth);
    panel = packed;
    right.row_step = Tile::columns;
  }
  for (i64 row = 0; row < rows; row += Tile::rows) {
    Tile::run(target.from(row, 0), left.from(row, 0), panel, right.row_step, int(minimum(rows - row, Tile::rows)),
              width, depth, is_first, step);
  }
}

template <class Combine, class Target, class Left, class Right, class Step>
ADJGEN_OUTLINED void run(Strided<Target> target, Strided<Left> left, Strided<Right> right, i64 rows, i64 columns,
                         i64 depth, bool replaces, Step step) {
  using Wide = Tile<Combine, Target, Count<6>, Count<2>>;
  using Narrow = Tile<Combine, Target, Count<8>, Count<1>>;
  for (i64 index = 0; index == 0 || index < depth; index += deepest) {
    for (i64 column = 0; column < columns; column += Wide::columns) {
      const int width = int(minimum(columns - column, Wide::columns));
      const auto panel = width > Narrow::columns ? run_panel<Wide, Target, Left, Right, Step>
                                                 : run_panel<Narrow, Target, Left, Right, Step>;
      panel(target.from(0, column), left.from(0, index), right.from(index, column), rows, width,
            minimum(depth - index, deepest), replaces && index == 0, step);
    }
  }
}

// The least and the greatest element, and zero if it lies between them. A NaN makes all three NaN.
template <class Element>
ADJGEN_OUTLINED Row<real, 3> landmarks(Strided<Element> matrix, i64 rows, i64 columns) {
  if (matrix.column_step != 1 && matrix.row_step == 1) {
    return landmarks(Strided<Element>{matrix.data, matrix.column_step, 1}, columns, rows);
  }
  if (matrix.column_step != 1) return {not_a_number, not_a_number, not_a_number};
  Total<Min, real> least;
  Total<Max, real> greatest;
  for (i64 row = 0; row < rows; ++row) {
    each_lane(0, columns, [&](Lane column) ADJGEN_ALWAYS {
      const Reals values = load(view(matrix.from(row, 0).data), column);
      least.add(values, column);
      greatest.add(values, column);
    });
  }
  return {least.value(), greatest.value(), maximum(least.value(), minimum(greatest.value(), real(0)))};
}

// A maximum that need not notice NaN takes one instruction, not three.
template <class Combine, class Target, class Left, class Right, class Term>
ADJGEN_INLINE void run_extreme(Strided<Target> target, Strided<Left> left, Strided<Right> right, i64 rows,
                               i64 columns, i64 depth, bool replaces, Combining<Combine, Term> step) {
  constexpr i64 worth_checking = 32;
  bool may_be_nan = minimum(rows, columns) < worth_checking;
  if (!may_be_nan) {
    const Row<real, 3> lefts = landmarks(left, rows, depth), rights = landmarks(right, depth, columns);
    for (int pair = 0; pair < 9; ++pair) {
      const real term = step.term(lefts[pair / 3], rights[pair % 3]);
      may_be_nan |= term != term;
    }
  }
  const auto quick = [term = step.term](auto total, auto a, auto b) ADJGEN_ALWAYS {
    return same<Combine, Max> ? at_least(term(a, b), total) : at_most(term(a, b), total);
  };
  if (may_be_nan) run<Combine>(target, left, right, rows, columns, depth, replaces, step);
  else run<Combine>(target, left, right, rows, columns, depth, replaces, quick);
}

}  // namespace tiles

template <class Combine, class Target, class Left, class Right, class Step>
ADJGEN_INLINE void contract(Matrix<View<Target>> target, Matrix<Left> left, Matrix<Right> right, i64 rows,
                            i64 columns, i64 depth, bool replaces, Step step) {
  using tiles::strided;
  if constexpr (same<Combine, Add>) {
    tiles::run<Add>(strided(target), strided(left), strided(right), rows, columns, depth, replaces, step);
  } else {
    tiles::run_extreme(strided(target), strided(left), strided(right), rows, columns, depth, replaces, step);
  }
}

}  // namespace adjgen
