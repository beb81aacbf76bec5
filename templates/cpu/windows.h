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

// One register of each column, from as many rows. The last group of columns overlaps the one before.
template <int... member>
ADJGEN_OUTLINED void rows_to_lanes(const real* rows, i64 step, int count, Reals* columns, int part, Sequence<member...>) {
  for (int group = 0; group < count; group += block) {
    const int first = group < count - block ? group : count - block;
    const auto result = to_columns<block>({read_blocks(rows + first + member * step, step)...});
    ((columns[first + member].parts[part] = result[member]), ...);
  }
}

template <int... member>
ADJGEN_OUTLINED void lanes_to_rows(real* rows, i64 step, int count, const Reals* columns, int part, Sequence<member...>) {
  for (int group = 0; group < count; group += block) {
    const int first = group < count - block ? group : count - block;
    const auto result = to_rows<block>({columns[first + member].parts[part]...});
    (write_blocks(rows + first + member * step, step, result[member]), ...);
  }
}

// Calls `body(part, offset, rows, is_direct)` for the rows of each register. They are more than the processor
// follows by itself, so it also fetches their next stretch in that direction.
template <class Element, bool summed, int columns, class Body>
ADJGEN_INLINE void each_part(const Window<Element, summed, columns>& window, int direction, Body body) {
  const i64 bytes = window.count * sizeof(Element);
  u64 next = u64(window.view.data + window.offset) + direction * bytes;
  for (int row = 0; row < window.rows; ++row, next += window.step * sizeof(Element)) {
    for (i64 ahead = 0; ahead < bytes; ahead += 64) __builtin_prefetch(reinterpret_cast<const void*>(next + ahead), 0, 2);
  }
  for (int part = 0; part < real_parts; ++part) {
    const int first = part * register_lanes, rows = window.rows - first;
    const bool is_direct = same<Element, real> && !summed && rows >= register_lanes && window.count >= block;
    body(part, window.offset + first * window.step, rows < register_lanes ? rows : register_lanes, is_direct);
  }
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

template <class Element, bool summed, int columns>
ADJGEN_OUTLINED void fill(Window<Element, summed, columns>& window, int direction) {
  using namespace transposition;
  each_part(window, direction, [&](int part, i64 offset, int rows, bool is_direct) ADJGEN_ALWAYS {
    if (is_direct) {
      const auto source = reinterpret_cast<const real*>(window.view.data + offset);
      return rows_to_lanes(source, window.step, window.count, window.values, part, Count<block>{});
    }
    for (int column = 0; column < window.count; ++column) window.values[column].parts[part] = Register{};
    for (int row = 0; row < rows; ++row, offset += window.step) {
      for (int column = 0; column < window.count; ++column) {
        window.values[column].parts[part][row] = load(window.view, offset + column);
      }
    }
  });
}

template <class Element, bool summed, int columns>
ADJGEN_OUTLINED void write_back(const Window<Element, summed, columns>& window, int direction) {
  using namespace transposition;
  each_part(window, direction, [&](int part, i64 offset, int rows, bool is_direct) ADJGEN_ALWAYS {
    if (is_direct) {
      const auto target = reinterpret_cast<real*>(window.view.data + offset);
      return lanes_to_rows(target, window.step, window.count, window.values, part, Count<block>{});
    }
    for (int row = 0; row < rows; ++row, offset += window.step) {
      for (int column = 0; column < window.count; ++column) {
        store(window.view, offset + column, real(window.values[column].parts[part][row]));
      }
    }
  });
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
