// Reductions across lanes.
#pragma once

#include "cpu/arithmetic.h"
#include "common/reductions.h"

namespace adjgen {

template <class Element> using OnePart = Pack<Element, Sequence<0>>;

template <class Combine, int first, int count, class Element>
ADJGEN_INLINE OnePart<Element> combine_parts(Pack<Element> values) {
  if constexpr (count == 1) return values.parts[first];
  else return Combine::apply(combine_parts<Combine, first, count / 2>(values),
                             combine_parts<Combine, first + count / 2, count / 2>(values));
}

template <class Combine, int distance, class Element, int... index>
ADJGEN_INLINE Element combine_within(OnePart<Element> values, Sequence<index...> indices) {
  if constexpr (distance == 0) {
    return values[0];
  } else {
    const OnePart<Element> partners =
        native::shuffle<(index ^ distance)...>(values.parts[0], values.parts[0]);
    return combine_within<Combine, distance / 2>(Combine::apply(values, partners), indices);
  }
}

template <class Combine, class Element>
ADJGEN_INLINE Element combine_lanes(Pack<Element> values) {
  constexpr int size = part_size<Element>;
  return combine_within<Combine, size / 2>(combine_parts<Combine, 0, lanes / size>(values), Count<size>{});
}

template <class Combine, class T>
ADJGEN_INLINE auto identity_where_inactive(T value, Lane lane) {
  return select(lane.active(), value, Combine::template identity<Uniform<T>>());
}

template <class Combine, class T>
ADJGEN_INLINE auto across(T value, Lane lane) {
  if constexpr (same<T, Zero>) return value;
  else return combine_lanes<Combine>(identity_where_inactive<Combine>(value, lane));
}

template <class Combine, class T, bool wanted = true, bool nonzero = true>
struct Total {
  static constexpr bool flushes = Running<Combine, T, wanted, nonzero>::flushes;

  template <class Value>
  ADJGEN_INLINE void add(Value value, Lane lane) {
    if constexpr (wanted && nonzero && !changes_nothing<Combine, Value>) {
      recent = Combine::apply(recent, identity_where_inactive<Combine>(Varying<T>(lowered(value)), lane));
      ++terms;
    }
  }

  ADJGEN_INLINE void flush() {
    if constexpr (flushes) {
      earlier += combine_lanes<Add>(recent);
      recent = real(-0.0);
      terms = 0;
    }
  }

  ADJGEN_INLINE void flush_if_full() { if (terms >= flush_steps / 2) flush(); }

  ADJGEN_INLINE auto value() const {
    if constexpr (!nonzero) return Zero{};
    else if constexpr (!wanted) return T(0);
    else if constexpr (flushes) return real(earlier + combine_lanes<Add>(recent));
    else return combine_lanes<Combine>(recent);
  }

  Varying<T> recent = Combine::template identity<T>();
  double earlier = -0.0;
  int terms = 0;  // in each lane of `recent`
};

}  // namespace adjgen
