// A stretch of one long row per lane, transposed, for a serial loop that walks along the rows.
#pragma once

#include "cpu/rows.h"

namespace adjgen {

// It holds `count` columns from `first`. The rows begin at `offset` and are `step` apart.
template <class Element, bool summed, int columns>
struct Window {
  View<Element, false, summed> view;
  i64 offset, step, first;
  int rows, count;
  Reals values[columns];
};

namespace transposition {

// The last group of columns overlaps the one before.
template <int... member>
ADJGEN_OUTLINED void rows_to_lanes(const real* rows, i64 step, int count, Reals* columns, Sequence<member...>) {
  for (int part = 0; part < real_parts; ++part, rows += register_lanes * step) {
    for (int group = 0; group < count; group += block) {
      const int first = group < count - block ? group : count - block;
      const auto result = to_columns<block>({read_blocks(rows + first + member * step, step)...});
      ((columns[first + member].parts[part] = result[member]), ...);
    }
  }
}

template <int... member>
ADJGEN_OUTLINED void lanes_to_rows(real* rows, i64 step, int count, const Reals* columns, Sequence<member...>) {
  for (int part = 0; part < real_parts; ++part, rows += register_lanes * step) {
    for (int group = 0; group < count; group += block) {
      const int first = group < count - block ? group : count - block;
      const auto result = to_rows<block>({columns[first + member].parts[part]...});
      (write_blocks(rows + first + member * step, step, result[member]), ...);
    }
  }
}

// There are more rows than the processor follows by itself.
ADJGEN_OUTLINED void prefetch_rows(const void* first, i64 step_bytes, int rows, i64 bytes) {
  for (u64 row = u64(first); rows-- > 0; row += step_bytes) {
    for (i64 ahead = 0; ahead < bytes; ahead += 64) __builtin_prefetch(reinterpret_cast<const void*>(row + ahead), 0, 2);
  }
}

template <class Element, bool summed, int columns>
ADJGEN_INLINE bool is_direct(const Window<Element, summed, columns>& window) {
  return same<Element, real> && !summed && window.rows == lanes && window.count >= block;
}

}  // namespace transposition

template <int columns, class Element, bool repeated, bool summed>
ADJGEN_INLINE auto window(View<Element, repeated, summed> view, i64 offset, i64 step, Lane lane, i64 first, i64 end) {
  Window<Element, summed, columns> window;
  window.view = {view.data, 0, 0};
  window.offset = offset + lane.first() * step + first, window.step = step, window.first = first;
  window.rows = lane.count, window.count = int(maximum(end - first, 0));
  return window;
}

// `direction` says which stretch comes next.
template <class Element, bool summed, int columns>
ADJGEN_INLINE void fill(Window<Element, summed, columns>& window, int direction) {
  using namespace transposition;
  const Element* const rows = window.view.data + window.offset;
  prefetch_rows(rows + direction * window.count, window.step * sizeof(Element), window.rows, window.count * sizeof(Element));
  if (is_direct(window)) {
    rows_to_lanes(reinterpret_cast<const real*>(rows), window.step, window.count, window.values, Count<block>{});
  } else {
    constexpr int size = (columns + lanes - 1) / lanes * lanes;
    real staged[lanes * size];
    for (int row = 0; row < lanes; ++row) {
      const i64 offset = window.offset + (row < window.rows ? row : 0) * window.step;
      stage(window.view, offset, row < window.rows ? window.count : 0, staged + row * size, size);
    }
    rows_to_lanes(staged, size, columns, window.values, Count<block>{});
  }
}

template <class Element, bool summed, int columns>
ADJGEN_INLINE void write_back(const Window<Element, summed, columns>& window, int direction) {
  using namespace transposition;
  Element* const rows = window.view.data + window.offset;
  prefetch_rows(rows + direction * window.count, window.step * sizeof(Element), window.rows, window.count * sizeof(Element));
  if (is_direct(window)) {
    lanes_to_rows(reinterpret_cast<real*>(rows), window.step, window.count, window.values, Count<block>{});
  } else {
    real staged[lanes * columns];
    lanes_to_rows(staged, columns, columns, window.values, Count<block>{});
    for (int row = 0; row < window.rows; ++row) {
      unstage(window.view, window.offset + row * window.step, window.count, staged + row * columns);
    }
  }
}

template <class Element, bool summed, int columns>
ADJGEN_INLINE Reals load(const Window<Element, summed, columns>& window, i64 column, bool valid = true) {
  return valid ? window.values[column - window.first].detached() : Reals(0);
}

template <class Element, bool summed, int columns, class T>
ADJGEN_INLINE void store(Window<Element, summed, columns>& window, i64 column, T value, bool valid = true) {
  if (valid) window.values[column - window.first] = Reals(lowered(value)).detached();
}

template <int columns, class Value>
ADJGEN_INLINE EmptyView<Value> window(EmptyView<Value> view, i64, i64, Lane, i64, i64) { return view; }

template <class Value> ADJGEN_INLINE void fill(EmptyView<Value>, int) {}
template <class Value> ADJGEN_INLINE void write_back(EmptyView<Value>, int) {}

}  // namespace adjgen
