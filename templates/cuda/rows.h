// Rows of a few values per lane. A warp transposes them through shared memory, a strip of columns at a
// time, so that its threads touch neighbouring addresses and still keep their own row in registers.
#pragma once

#include "cuda/memory.h"

namespace adjgen {
namespace staging {

// Two whole sectors of each row, for 17 KB a block.
template <class T> constexpr int most_columns = sizeof(T) == 8 ? 8 : 16;

template <class T>
ADJGEN_INLINE T* of_warp() {
  ADJGEN_SHARED T strips[most_warps][warp_size * (most_columns<T> + 1)];
  return strips[warp_index()];
}

// The columns from `first` of a warp's 32 rows of `size`, numbered row by row.
template <class T, int size, int first>
struct Strip {
  static constexpr int columns = size - first < most_columns<T> ? size - first : most_columns<T>;
  static constexpr int next = first + columns;

  // One slot of padding after each common multiple of `columns` and the number of banks leaves no
  // bank conflict, whether the threads take consecutive numbers or one column.
  static constexpr int banks = sizeof(T) == 8 ? 16 : 32;
  static constexpr int shared_factor = columns & -columns;
  static constexpr u32 period = columns / shared_factor * banks;
  static ADJGEN_INLINE T& slot(u32 number) {
    return of_warp<T>()[number + (shared_factor > 1 ? number / period : 0)];
  }

  static ADJGEN_INLINE T& own(int column) { return slot(index_in_warp() * columns + column); }

  // Visits this thread's share of the first `rows` rows, with each element's offset from the first row.
  template <class Visit>
  static ADJGEN_INLINE void each_element(u32 rows, Visit visit) {
    ADJGEN_UNROLL
    for (int step = 0; step < columns; ++step) {
      const u32 number = step * warp_size + index_in_warp();
      if (number < rows * columns) visit(slot(number), first + number + number / columns * (size - columns));
    }
  }
};

// Where the warp's rows begin, and how many there are. The active lanes always come first.
template <int size>
ADJGEN_INLINE i64 first_offset(i64 offset, Lane lane) {
  return offset + (i64(lane) - index_in_warp()) * size;
}

ADJGEN_INLINE u32 active_rows(Lane lane) { return count_bits(ballot(lane.active())); }

template <int first = 0, class AnyView, class T, int size>
ADJGEN_INLINE void load_strips(AnyView view, i64 offset, u32 rows, Row<T, size>& row) {
  using Part = Strip<T, size, first>;
  Part::each_element(rows, [&](T& slot, u32 element) ADJGEN_BODY { slot = read(view, offset + element); });
  warp_barrier();
  ADJGEN_UNROLL
  for (int column = 0; column < Part::columns; ++column)
    row.values[first + column] = u32(index_in_warp()) < rows ? Part::own(column) : T(0);
  warp_barrier();
  if constexpr (Part::next < size) load_strips<Part::next>(view, offset, rows, row);
}

template <int first = 0, class AnyView, class T, int size>
ADJGEN_INLINE void store_strips(AnyView view, i64 offset, u32 rows, const Row<T, size>& row) {
  using Part = Strip<T, size, first>;
  ADJGEN_UNROLL
  for (int column = 0; column < Part::columns; ++column) Part::own(column) = row.values[first + column];
  warp_barrier();
  Part::each_element(rows, [&](T& slot, u32 element) ADJGEN_BODY { write(view, offset + element, slot); });
  warp_barrier();
  if constexpr (Part::next < size) store_strips<Part::next>(view, offset, rows, row);
}

}  // namespace staging

template <int size, class AnyView>
ADJGEN_INLINE auto load_row(AnyView view, i64 offset, Lane lane) {
  Row<decltype(load(view, lane)), size> row;
  staging::load_strips(view, staging::first_offset<size>(offset, lane), staging::active_rows(lane), row);
  return row;
}

template <int size, class Element>
ADJGEN_INLINE auto load_row(InputView<Element, true> view, i64 offset, Lane lane) {
  Row<ValueOf<Element>, size> row;
  ADJGEN_UNROLL
  for (int column = 0; column < size; ++column)
    row.values[column] = load(view, offset + lane.offset * size + column);
  return row;
}

template <int size, class Value>
ADJGEN_INLINE Row<Value, size> load_row(EmptyView<Value>, i64, Lane) { return {}; }

template <class Element, bool repeated, bool summed, class... Values>
ADJGEN_INLINE void store_row(View<Element, repeated, summed> view, i64 offset, Lane lane, Values... values) {
  constexpr int size = sizeof...(values);
  if constexpr (repeated) {
    lane.offset = offset + lane.offset * size;
    ((store(view, lane, values), ++lane.offset), ...);
  } else {
    const Row<ValueOf<Element>, size> row = {{ValueOf<Element>(values)...}};
    staging::store_strips(view, staging::first_offset<size>(offset, lane), staging::active_rows(lane), row);
  }
}

template <class Value, class... Ignored>
ADJGEN_INLINE void store_row(EmptyView<Value>, Ignored...) {}

// A row that data picks lies in one or two sectors, so each thread goes through its own.
template <int size, class AnyView>
ADJGEN_INLINE auto load_row(AnyView view, Ints place, bool valid) {
  Row<decltype(load(view, place, valid)), size> row;
  ADJGEN_UNROLL
  for (int column = 0; column < size; ++column) row.values[column] = load(view, Ints(place + column), valid);
  return row;
}

template <class Combine, class AnyView, class... Values>
ADJGEN_INLINE void scatter_row(AnyView view, Ints place, bool valid, Values... values) {
  ((scatter<Combine>(view, place, values, valid), ++place.value), ...);
}

}  // namespace adjgen
