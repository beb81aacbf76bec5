// Short rows, one per lane: transposes between rows in memory and one pack per column.
#pragma once

#include "cpu/loops.h"
#include "cpu/memory.h"

namespace adjgen {
namespace transposition {

// Shuffles are cheap only within 16-byte blocks. So each block of a register works on rows of its own,
// and the loads and stores do the moving between blocks.
constexpr int block = 16 / sizeof(real);
using Register = Reals::Register;

template <int size = register_lanes>
ADJGEN_INLINE auto read_blocks(const real* source, i64 stride) {
  if constexpr (size == block) {
    return native::read<block>(source);
  } else {
    const real* const later = source + size / 2 * stride;
    return native::join(read_blocks<size / 2>(source, stride), read_blocks<size / 2>(later, stride));
  }
}

template <class Blocks>
ADJGEN_INLINE void write_blocks(real* target, i64 stride, Blocks values) {
  constexpr int size = native::size_of<Blocks>;
  if constexpr (size == block) {
    native::write(target, values);
  } else {
    write_blocks(target, stride, native::half<0>(values));
    write_blocks(target + size / 2 * stride, stride, native::half<1>(values));
  }
}

template <int... pattern, int... index>
ADJGEN_INLINE Register mix(Register a, Register b, Sequence<index...>) {
  constexpr int picks[] = {pattern...};
  return native::shuffle<(picks[index % block] / block * register_lanes + index / block * block +
                          picks[index % block] % block)...>(a, b);
}

// The same shuffle in every block. The pattern counts through a block of `a` and then one of `b`.
template <int... pattern>
ADJGEN_INLINE Register mix(Register a, Register b) { return mix<pattern...>(a, b, Count<register_lanes>{}); }

// In each block, the registers hold `block` rows of `columns` elements, end to end. Gives the columns.
template <int columns>
ADJGEN_INLINE Row<Register, columns> to_columns(Row<Register, columns> rows) {
  if constexpr (columns == 1) {
    return rows;
  } else if constexpr (columns == 2 && block == 2) {
    return {mix<0, 2>(rows[0], rows[1]), mix<1, 3>(rows[0], rows[1])};
  } else if constexpr (columns == 2) {
    return {mix<0, 2, 4, 6>(rows[0], rows[1]), mix<1, 3, 5, 7>(rows[0], rows[1])};
  } else if constexpr (columns == 3) {
    const Register late_xy = mix<2, 3, 5, 6>(rows[1], rows[2]), early_yz = mix<1, 2, 4, 5>(rows[0], rows[1]);
    return {mix<0, 3, 4, 6>(rows[0], late_xy), mix<0, 2, 5, 7>(early_yz, late_xy),
            mix<1, 3, 4, 7>(early_yz, rows[2])};
  } else {
    const Register early_xy = mix<0, 1, 4, 5>(rows[0], rows[1]), early_zw = mix<2, 3, 6, 7>(rows[0], rows[1]);
    const Register late_xy = mix<0, 1, 4, 5>(rows[2], rows[3]), late_zw = mix<2, 3, 6, 7>(rows[2], rows[3]);
    return {mix<0, 2, 4, 6>(early_xy, late_xy), mix<1, 3, 5, 7>(early_xy, late_xy),
            mix<0, 2, 4, 6>(early_zw, late_zw), mix<1, 3, 5, 7>(early_zw, late_zw)};
  }
}

// The inverse.
template <int size>
ADJGEN_INLINE Row<Register, size> to_rows(Row<Register, size> columns) {
  if constexpr (size == 1 || size == block) {
    return to_columns(columns);
  } else if constexpr (size == 2) {
    return {mix<0, 4, 1, 5>(columns[0], columns[1]), mix<2, 6, 3, 7>(columns[0], columns[1])};
  } else {
    const Register xy = mix<0, 2, 4, 6>(columns[0], columns[1]), yz = mix<1, 3, 5, 7>(columns[1], columns[2]);
    const Register zx = mix<0, 2, 5, 7>(columns[2], columns[0]);
    return {mix<0, 2, 4, 6>(xy, zx), mix<0, 2, 5, 7>(yz, xy), mix<1, 3, 5, 7>(zx, yz)};
  }
}

// Transposes a full step of rows of K elements, a group of columns and a part at a time.
template <int K, class Group = Count<(K < block ? K : block)>, class Parts = Reals::Parts>
struct Transposer;

template <int K, int... member, int... part>
struct Transposer<K, Sequence<member...>, Sequence<part...>> {
  static ADJGEN_INLINE void read(const real* rows, Reals* columns) {
    each_group([&](int first) ADJGEN_ALWAYS { (read_group<part>(rows + first, columns + first), ...); });
  }

  static ADJGEN_INLINE void write(real* rows, const Reals* columns) {
    each_group([&](int first) ADJGEN_ALWAYS { (write_group<part>(rows + first, columns + first), ...); });
  }

 private:
  static constexpr int group = sizeof...(member), groups = (K + group - 1) / group;
  static constexpr int spacing = K < block ? block : K;  // of the blocks that are shuffled together

  // The last group overlaps the one before. Long rows do not fit in registers anyway, so they get a loop.
  template <int index = 0, class Body>
  static ADJGEN_INLINE void each_group(Body body) {
    if constexpr (K > 16) {
      for (int first = 0; first < K; first += group) body(first < K - group ? first : K - group);
    } else if constexpr (index < groups - 1) {
      body(index * group);
      each_group<index + 1>(body);
    } else {
      body(K - group);
    }
  }

  template <int which>
  static ADJGEN_INLINE void read_group(const real* rows, Reals* columns) {
    const auto result =
        to_columns<group>({read_blocks(rows + which * register_lanes * K + member * spacing, K)...});
    ((columns[member].parts[which] = result[member]), ...);
  }

  template <int which>
  static ADJGEN_INLINE void write_group(real* rows, const Reals* columns) {
    const auto result = to_rows<group>({columns[member].parts[which]...});
    (write_blocks(rows + which * register_lanes * K + member * spacing, K, result[member]), ...);
  }
};

// A partial step, or another element type, goes through a full step of reals on the stack.
template <class Source>
ADJGEN_OUTLINED void stage(Source source, i64 offset, int count, real* staged, int size) {
  for (int index = 0; index < size; index += lanes) {
    const Lane lane{offset + index, 0, count - index < lanes ? count - index : lanes};
    store(View<real>{staged, 0, 0}, Lane{index, 0, lanes}, load(source, lane, index < count));
  }
}

template <class Target>
ADJGEN_OUTLINED __attribute__((flatten)) void unstage(Target target, i64 offset, int count,
                                                      const real* staged) {
  each_lane(0, count, [&](Lane index) ADJGEN_BODY {
    store(target, index + offset, load(view(staged), index));
  });
}

// Rows of integers or conditions, and repeated rows, are accessed a column at a time.
template <int K, bool repeated>
ADJGEN_INLINE auto column_place(i64 offset, Lane lane, int column) {
  if constexpr (repeated) return Lane{0, offset + lane.shift * K + column, lane.count};
  else return Ints(offset + column + lane * K);
}

template <int K, bool repeated, class Source, int... column>
ADJGEN_INLINE auto load_columns(Source source, i64 offset, Lane lane, Sequence<column...>) {
  const auto load_column = [&](int index) ADJGEN_ALWAYS {
    if constexpr (repeated) return load(source, column_place<K, true>(offset, lane, index));
    else return load(source, column_place<K, false>(offset, lane, index), lane.active());
  };
  return Row<decltype(load_column(0)), K>{load_column(column)...};
}

}  // namespace transposition

template <int K, class Element, bool repeated, bool summed>
ADJGEN_INLINE auto load_row(View<Element, repeated, summed> view, i64 offset, Lane lane) {
  if constexpr (repeated || !same<ValueOf<Element>, real>) {
    return transposition::load_columns<K, repeated>(view, offset, lane, Count<K>{});
  } else {
    offset += lane.first() * K;
    real staged[lanes * K];
    const real* rows = staged;
    if (same<Element, real> && lane.count == lanes) rows = reinterpret_cast<const real*>(view.data + offset);
    else transposition::stage(view, offset, lane.count * K, staged, lanes * K);
    Row<Reals, K> columns;
    transposition::Transposer<K>::read(rows, columns.values);
    return columns;
  }
}

template <class Element, bool repeated, bool summed, class... T>
ADJGEN_INLINE void store_row(View<Element, repeated, summed> view, i64 offset, Lane lane, T... values) {
  constexpr int K = sizeof...(T);
  if constexpr (repeated || !same<ValueOf<Element>, real>) {
    int column = 0;
    const auto next_place = [&] { return transposition::column_place<K, repeated>(offset, lane, column++); };
    (store(view, next_place(), values, lane.active()), ...);
  } else {
    offset += lane.first() * K;
    const Reals columns[] = {Reals(lowered(values)).detached()...};
    real staged[lanes * K];
    const bool direct = same<Element, real> && !summed && lane.count == lanes;
    real* const rows = direct ? reinterpret_cast<real*>(view.data + offset) : staged;
    transposition::Transposer<K>::write(rows, columns);
    if (!direct) transposition::unstage(view, offset, lane.count * K, staged);
  }
}

template <int K, class Value>
ADJGEN_INLINE auto load_row(EmptyView<Value> view, i64, Lane lane) {
  return Row<decltype(load(view, lane)), K>{};
}

template <class Value, class... T>
ADJGEN_INLINE void store_row(EmptyView<Value>, i64, Lane, T...) {}

}  // namespace adjgen
