// Gathers of short rows, and scatters.
#pragma once

#include "cpu/exchange.h"
#include "cpu/rows.h"

namespace adjgen {
namespace indirect {

using transposition::block;
using transposition::Register;

// The first `count` elements of a block, and no more: the row may end the array.
template <int count>
ADJGEN_INLINE native::Vector<real, block> read_block(const real* source) {
  if constexpr (count == block) {
    return native::read<block>(source);
  } else if constexpr (count == 1) {
    return native::Vector<real, block>{*source};
  } else {
    typedef double Pair __attribute__((aligned(1), may_alias));
    auto values = native::Vector<real, block>(native::Vector<double, 2>{*reinterpret_cast<const Pair*>(source)});
    if constexpr (count == 3) values[2] = source[2];
    return values;
  }
}

// In each block of the register, the row of one lane in every `block`.
template <int count, int size = register_lanes>
ADJGEN_INLINE auto read_rows(const i64* addresses, int first_column) {
  if constexpr (size == block) {
    return read_block<count>(reinterpret_cast<const real*>(*addresses) + first_column);
  } else {
    return native::join(read_rows<count, size / 2>(addresses, first_column),
                        read_rows<count, size / 2>(addresses + size / 2, first_column));
  }
}

template <int count, int... member, int... part>
ADJGEN_INLINE void read_columns(const i64* addresses, int first, Reals* columns, Sequence<member...>,
                                Sequence<part...>) {
  const auto read_part = [&](int which) ADJGEN_ALWAYS {
    const i64* const own = addresses + which * register_lanes;
    const auto found = transposition::to_columns<block>({read_rows<count>(own + member, first)...});
    ((member < count ? void(columns[first + member].parts[which] = found[member]) : void()), ...);
  };
  (read_part(part), ...);
}

template <int K, class AnyView, int... column>
ADJGEN_INLINE auto load_columns(AnyView view, Ints places, Mask valid, Sequence<column...>) {
  return Row<decltype(load(view, places, valid)), K>{load(view, places + column, valid)...};
}

template <class AnyView, int... part, int... index>
ADJGEN_INLINE Reals load_every_other(AnyView view, Lane run, Mask valid, Sequence<part...>, Sequence<index...>) {
  // Register `which` of the two packs that span the elements, with its odd lanes off.
  const auto flags = [&](int which) ADJGEN_ALWAYS {
    const auto own = valid.flags.parts[which / 2], none = decltype(own){};
    return which % 2 ? native::shuffle<(index % 2 ? register_lanes : (register_lanes + index) / 2)...>(own, none)
                     : native::shuffle<(index % 2 ? register_lanes : index / 2)...>(own, none);
  };
  constexpr int parts = sizeof...(part);
  const Reals halves[] = {load(view, run, Mask(Mask::Flags{flags(part)...})),
                          load(view, run + lanes, Mask(Mask::Flags{flags(parts + part)...}))};
  const auto span = [&](int which) ADJGEN_ALWAYS { return halves[which / parts].parts[which % parts]; };
  const auto evens = [&](int which) ADJGEN_ALWAYS { return native::shuffle<(2 * index)...>(span(2 * which), span(2 * which + 1)); };
  return {evens(part)...};
}

template <int K>
ADJGEN_INLINE void add_row(double* target, native::Vector<real, 4> terms) {
  using Doubles = native::Vector<double, 4>;
  if constexpr (K == 4) {
    native::write(target, native::read<4>(target) + native::convert<Doubles>(terms));
  } else {
    native::write(target, native::read<2>(target) + native::half<0>(native::convert<Doubles>(terms)));
    if constexpr (K == 3) target[2] += terms[2];
  }
}

// Lane i takes lane i + distance of its own register, or of the next with `across_parts`.
template <int distance, bool across_parts = false, class Element, int... part>
ADJGEN_INLINE Pack<Element> from_later(Pack<Element, Sequence<part...>> values) {
  constexpr int last = sizeof...(part) - 1;
  return {native::slide<distance>(values.parts[part], values.parts[across_parts && part < last ? part + 1 : part])...};
}

template <class Combine, int distance = 1, int count>
ADJGEN_INLINE void combine_runs(Reals (&columns)[count], int used, Mask joins_next) {
  if constexpr (distance < register_lanes) {
    ADJGEN_UNROLL
    for (int column = 0; column < used; ++column) {
      const Reals later = select(joins_next, from_later<distance>(columns[column]), Combine::template identity<real>());
      columns[column] = Combine::apply(columns[column], later);
    }
    combine_runs<Combine, 2 * distance>(columns, used, joins_next & Mask(from_later<distance>(joins_next.flags)));
  }
}

// Updates of one element wait for one another, and sorted indices have long runs of them. So the first
// lane of each run in a register takes the terms of the rest. Gives the lanes that are left.
template <class Combine, int count>
ADJGEN_INLINE u64 without_runs(Reals (&columns)[count], int used, Ints places, Mask valid) {
  const Mask has_next = (Mask::Flags::numbered() & (register_lanes - 1)) != register_lanes - 1;
  const Mask joins_next = (places == from_later<1, true>(places)) & has_next & valid & Mask(from_later<1>(valid.flags));
  // A few repeats by chance are not worth the mispredicted branches.
  if (__builtin_popcountll(joins_next.bits()) < lanes / 4) return valid.bits();
  combine_runs<Combine>(columns, used, joins_next);
  return valid.bits() & ~(joins_next.bits() << 1);
}

}  // namespace indirect

template <int K, class Element, bool repeated, bool summed>
ADJGEN_INLINE auto load_row(View<Element, repeated, summed> view, Ints places, Mask valid) {
  if constexpr (same<Element, real>) {
    using namespace indirect;
    i64 stored[lanes];
    store(View<i64>{stored, 0, 0}, Lane{0, 0, lanes}, addresses_of(view.data, places, valid));
    Row<Reals, K> row;
    read_columns<(K < block ? K : block)>(stored, 0, row.values, Count<block>{}, Reals::Parts{});
    if constexpr (K > block) read_columns<K - block>(stored, block, row.values, Count<block>{}, Reals::Parts{});
    return row;
  } else {
    return indirect::load_columns<K>(view, places, valid, Count<K>{});
  }
}

template <int K, class Value>
ADJGEN_INLINE auto load_row(EmptyView<Value> view, Ints places, Mask valid) {
  return indirect::load_columns<K>(view, places, valid, Count<K>{});
}

ADJGEN_INLINE Spaced spaced(Spaced places) { return places; }

template <class Element, bool repeated, bool summed>
ADJGEN_INLINE auto load(View<Element, repeated, summed> whole, Spaced place, Mask valid) {
  const auto elements = view(whole.data);
  if (place.step == 1) return load(elements, Lane{place.first, 0, lanes}, valid);
  if (place.step == 0) return load(elements, place.first, valid);
  if constexpr (same<ValueOf<Element>, real>) {
    if (place.step == 2) return indirect::load_every_other(elements, Lane{place.first, 0, lanes}, valid, Reals::Parts{}, Count<register_lanes>{});
  }
  return load(elements, Ints(place), valid);
}

template <class Element, bool repeated, bool summed, class T>
ADJGEN_INLINE void store(View<Element, repeated, summed> view, Spaced place, T value, Mask valid) {
  store(view, Ints(place), value, valid);
}

template <class Value>
ADJGEN_INLINE auto load(EmptyView<Value> view, Spaced place, Mask valid) { return load(view, Ints(place), valid); }

// The processor follows a longer row by itself.
template <class Element, bool repeated, bool summed>
ADJGEN_INLINE void prefetch(View<Element, repeated, summed> view, i64 offset, i64 length) {
  constexpr i64 line = 64, longest = 512;
  const u64 address = u64(view.data) + u64(offset) * sizeof(Element);
  const i64 bytes = minimum(length * i64(sizeof(Element)), longest);
  ADJGEN_UNROLL
  for (i64 ahead = 0; ahead < longest; ahead += line) {
    if (ahead < bytes) __builtin_prefetch(reinterpret_cast<const void*>(address + ahead));
  }
}

template <class Value>
ADJGEN_INLINE void prefetch(EmptyView<Value>, i64, i64) {}

// Lanes that share a place are combined into it in order.
template <class Combine, class AnyView, class Place, class T, class Valid = bool>
ADJGEN_INLINE void scatter(const AnyView& view, Place place, T value, Valid valid = true) {
  if constexpr (!changes_nothing<Combine, T>) {
    const auto data = view.data;
    if constexpr (same<Place, Spaced>) {
      if (place.step == 1) scatter<Combine>(view, Lane{place.first, 0, lanes}, value, valid);
      else scatter<Combine>(view, Ints(place), value, valid);
    } else if constexpr (same<Place, Ints>) {
      Varying<T> terms[] = {lowered(value)};
      u64 active = Mask(valid).bits();
      if constexpr (same<Varying<T>, Reals>) active = indirect::without_runs<Combine>(terms, 1, place, valid);
      const Varying<T> combined = terms[0].detached();
      each_true(active, [&](int lane) ADJGEN_ALWAYS {
        const auto target = data + place[lane];
        const auto term = combined[lane];
        deliver(view, place[lane], 1, [=]() ADJGEN_ALWAYS { update<Combine>(adjgen::view(target), i64(0), term); });
      });
    } else if constexpr (same<Place, Lane>) {
      if (!any(valid)) return;
      // A run may begin in front of the array, with lanes that are not valid.
      const i64 first = maximum(place.first(), 0);
      deliver(view, first, place.first() + place.count - first,
              [=]() ADJGEN_ALWAYS { update<Combine>(adjgen::view(data), place, value, valid); });
    } else if (valid) {
      deliver(view, place, 1, [=]() ADJGEN_ALWAYS { update<Combine>(adjgen::view(data), place, value); });
    }
  }
}

template <class Combine, class AnyView, class... T>
ADJGEN_INLINE void scatter_row(const AnyView& view, Ints places, Mask valid, T... values) {
  if constexpr (same<Combine, Add> && same<decltype(view.data), double*> && !(same<T, Zero> && ...)) {
    constexpr int K = sizeof...(T);
    Reals columns[4] = {Reals(lowered(values)).detached()...};
    const u64 active = indirect::without_runs<Add>(columns, K, places, valid);
    real rows[lanes * 4];
    transposition::Transposer<4>::write(rows, columns);
    each_true(active, [&](int lane) ADJGEN_ALWAYS {
      double* const target = view.data + places[lane];
      const auto terms = native::read<4>(rows + 4 * lane);
      deliver(view, places[lane], K, [=]() ADJGEN_ALWAYS { indirect::add_row<K>(target, terms); });
    });
  } else {
    i64 column = 0;
    (scatter<Combine>(view, places + column++, values, valid), ...);
  }
}

template <class Combine, class Value, class Place, class T, class Valid = bool>
ADJGEN_INLINE void scatter(const EmptyView<Value>&, Place, T, Valid = true) {}

template <class Combine, class Value, class... T>
ADJGEN_INLINE void scatter_row(const EmptyView<Value>&, Ints, Mask, T...) {}

}  // namespace adjgen
