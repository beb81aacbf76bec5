// Loads, stores and updates, at a uniform place, at consecutive places or at any.
#pragma once

#include "cpu/elements.h"
#include "cpu/reductions.h"
#include "common/views.h"

namespace adjgen {

// ---- Packs of plain numbers, at consecutive addresses ----

template <class Number, class Parts = typename Pack<Number>::Parts>
struct Access;

template <class Number, int... part>
struct Access<Number, Sequence<part...>> {
  using Register = typename Pack<Number>::Register;
  static constexpr int size = part_size<Number>;

  static ADJGEN_INLINE Pack<Number> read(const Number* source, Lane lane, bool valid) {
    if (!valid) return Number(0);
    if (lane.surely_whole()) return {(part * size < lane.count ? native::read<size>(source + part * size) : Register{})...};
    // A masked load would have to wait for any recent store to reach the cache.
    if (__builtin_constant_p(lane.count)) {
      return Pack<Number>::generate([&](int index) ADJGEN_ALWAYS { return index < lane.count ? source[index] : 0; });
    }
    if constexpr (native::has_masked_access<Register>) return read(source, lane, Mask(true));
    else return {read_part(source + part * size, count_from(part * size, lane))...};
  }

  static ADJGEN_INLINE Pack<Number> read(const Number* source, Lane lane, Mask valid) {
    valid = valid & lane.active();
    if constexpr (native::has_masked_access<Register>) {
      const auto flags = valid.flags_for<Number>();
      return {(part * size < lane.most ? native::read_masked<Register>(source + part * size, flags.parts[part])
                                       : Register{})...};
    } else {
      if (!all(valid)) return read_lanes(source, valid);
      return {native::read<size>(source + part * size)...};
    }
  }

  static ADJGEN_INLINE void write(Number* target, Pack<Number> values, Lane lane, bool valid) {
    if (!valid) return;
    const bool masked = native::has_fast_masked_write<Register> && !lane.surely_whole();
    if (masked) write(target, values, lane, Mask(true));
    else (write_part(target + part * size, values.parts[part], count_from(part * size, lane)), ...);
  }

  static ADJGEN_INLINE void write(Number* target, Pack<Number> values, Lane lane, Mask valid) {
    valid = valid & lane.active();
    if (!native::has_fast_masked_write<Register> && all(valid)) {
      (native::write(target + part * size, values.parts[part]), ...);
    } else if constexpr (native::has_masked_access<Register>) {
      const auto flags = valid.flags_for<Number>();
      ((part * size < lane.most ? native::write_masked(target + part * size, values.parts[part], flags.parts[part])
                                : void()), ...);
    } else {
      each_true(Mask(valid).bits(), [&](int index) ADJGEN_ALWAYS { target[index] = values[index]; });
    }
  }

 private:
  static ADJGEN_INLINE int count_from(int first, Lane lane) { return first < lane.most ? lane.count - first : 0; }

  static ADJGEN_INLINE Register read_part(const Number* source, int count) {
    if (count >= size) return native::read<size>(source);
    return count > 0 ? native::read_first<Register>(source, count) : Register{};
  }

  static ADJGEN_INLINE Pack<Number> read_lanes(const Number* source, Mask valid) {
    Pack<Number> values = Number(0);
    each_true(Mask(valid).bits(), [&](int index) ADJGEN_ALWAYS { values.set(index, source[index]); });
    return values;
  }

  static ADJGEN_INLINE void write_part(Number* target, Register values, int count) {
    if (__builtin_expect(count >= size, true)) native::write(target, values);
    else if (count > 0) native::write_first(target, values, count);
  }
};

template <int... lane>
ADJGEN_INLINE bool is_surely_full(Mask mask, Sequence<lane...>) {
  const bool is_full = (mask.flags[lane] & ...) < 0;
  return __builtin_constant_p(is_full) && is_full;
}

// Invalid lanes read zeros of our own, which spares a branch for each.
template <class Number>
ADJGEN_INLINE Ints addresses_of(const Number* source, Ints places, Mask valid) {
  static const Number zeros[4] = {};
  const Ints addresses = i64(source) + places * i64(sizeof(Number));
  return is_surely_full(valid, Count<lanes>{}) ? addresses : select(valid, addresses, i64(zeros));
}

// Separate loads are quicker than the gather instructions, on some processors several times.
template <class Number>
ADJGEN_INLINE Pack<Number> gather(const Number* source, Ints places, Mask valid) {
  const Ints addresses = addresses_of(source, places, valid);
  return Pack<Number>::generate(
      [&](int lane) ADJGEN_ALWAYS { return *reinterpret_cast<const Number*>(addresses[lane]); });
}

// ---- Views ----

// `bool & bool` is an int.
template <class T>
ADJGEN_INLINE auto as_condition(T valid) { return Either<is_uniform<T>, bool, Mask>(valid); }

template <class Element, bool repeated, bool summed>
ADJGEN_INLINE Stored<Element>* numbers(View<Element, repeated, summed> view) {
  return reinterpret_cast<Stored<Element>*>(view.data);
}

template <class Element, bool repeated, bool summed, class Place, class Valid = bool>
ADJGEN_INLINE auto load(View<Element, repeated, summed> view, Place place, Valid valid = true) {
  using Value = ValueOf<Element>;
  if constexpr (is_uniform<Place, Valid>) {
    return valid ? decode<Element>(numbers(view)[place]) : Value(0);
  } else if constexpr (is_uniform<Place>) {
    return select(valid, load(view, place, any(valid)), Value(0));
  } else if constexpr (same<Place, Ints>) {
    return Format<Element>::decode(gather(numbers(view), place, valid));
  } else if constexpr (repeated && is_uniform<Valid>) {
    return Varying<Value>(load(view, place.shift, valid));
  } else if constexpr (repeated) {
    return load(view, place.shift, valid & place.active());
  } else {
    return Format<Element>::decode(
        Access<Stored<Element>>::read(numbers(view) + place.first(), place, as_condition(valid)));
  }
}

// Lanes that share a place, as in the gradient of a broadcast input, are combined into it in order.
template <class Combine, class Element, bool repeated, bool summed, class Place, class T, class Valid = bool>
ADJGEN_INLINE void update(View<Element, repeated, summed> view, Place place, T value, Valid valid = true) {
  static_assert(same<Element, Stored<Element>>, "only plain numbers can be combined into");
  using Value = ValueOf<Element>;
  if constexpr (same<T, Zero>) {
    if constexpr (!same<Combine, Add>) update<Combine>(view, place, Value(0), valid);
  } else if constexpr (is_uniform<Place, T, Valid>) {
    if (valid) view.data[place] = Combine::apply(view.data[place], Element(value));
  } else if constexpr (same<Place, Lane> && repeated) {
    const auto terms = select(valid, Pack<Value>(value), Combine::template identity<Value>());
    update<Combine>(view, place.shift, across<Combine>(terms, place), any(place.active() & valid));
  } else if constexpr (same<Place, Lane>) {
    Element* const target = view.data + place.first();
    const auto old = Access<Element>::read(target, place, as_condition(valid));
    const auto terms = convert<Element>(Pack<Value>(value));
    Access<Element>::write(target, Combine::apply(old, terms), place, as_condition(valid));
  } else {
    const Ints places = place;
    const Pack<Value> terms = value;
    each_true(Mask(valid).bits(), [&](int lane) ADJGEN_ALWAYS { update<Combine>(view, places[lane], terms[lane]); });
  }
}

template <class Element, bool repeated, bool summed, class Place, class T, class Valid = bool>
ADJGEN_INLINE void store(View<Element, repeated, summed> view, Place place, T value, Valid valid = true) {
  if constexpr (summed) {
    update<Add>(view, place, value, valid);
  } else if constexpr (is_uniform<Place, T, Valid>) {
    if (valid) numbers(view)[place] = encode<Element>(value);
  } else {
    const auto stored = Format<Element>::encode(Varying<ValueOf<Element>>(lowered(value)));
    if constexpr (same<Place, Lane>) {
      Access<Stored<Element>>::write(numbers(view) + place.first(), stored, place, as_condition(valid));
    } else {
      const Ints places = place;
      each_true(Mask(valid).bits(), [&](int lane) ADJGEN_ALWAYS { numbers(view)[places[lane]] = stored[lane]; });
    }
  }
}

template <class Value, class Place, class Valid = bool>
ADJGEN_INLINE auto load(EmptyView<Value>, Place, Valid = true) {
  if constexpr (same<Value, Zero> || is_uniform<Place, Valid>) return Value{};
  else return Varying<Value>(Value{});
}

template <class Value, class... Ignored>
ADJGEN_INLINE void store(EmptyView<Value>, Ignored...) {}

template <class Combine, class Value, class... Ignored>
ADJGEN_INLINE void update(EmptyView<Value>, Ignored...) {}

// Keeps the lowest number, so that the error does not depend on which worker is first.
ADJGEN_RARE void record_fault(i64* fault, i64 number) {
  i64 seen = __atomic_load_n(fault, __ATOMIC_RELAXED);
  while ((seen == 0 || number < seen) &&
         !__atomic_compare_exchange_n(fault, &seen, number, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
}

template <class Condition>
ADJGEN_INLINE void report(const Context& context, i64 number, Condition condition) {
  if (any(condition)) record_fault(context.fault, number);
}

template <class Condition>
ADJGEN_INLINE bool gives_up(const Context& context, i64 number, Condition condition) {
  report(context, number, condition);
  return any(condition);
}

template <class Condition>
ADJGEN_INLINE constexpr bool assured(Condition) { return true; }

}  // namespace adjgen
