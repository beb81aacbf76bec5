// Loads, stores, updates and scatters of single elements.
#pragma once

#include "cuda/reductions.h"
#include "common/views.h"

namespace adjgen {

// ---- Elements ----

ADJGEN_INLINE real decode(f32 element) { return element; }
ADJGEN_INLINE real decode(f64 element) { return real(element); }
ADJGEN_INLINE real decode(f16 element) { return half_to_float(element.bits); }
ADJGEN_INLINE real decode(bf16 element) { return reinterpret<float>(u32(element.bits) << 16); }
ADJGEN_INLINE i64 decode(i32 element) { return element; }
ADJGEN_INLINE i64 decode(i64 element) { return element; }
ADJGEN_INLINE bool decode(b8 element) { return element.byte != 0; }

template <class Element> using ValueOf = decltype(decode(Element()));

template <class Element, class T>
ADJGEN_INLINE Element encode(T value) {
  if constexpr (same<Element, f16>) return {float_to_half(float(value))};
  else if constexpr (same<Element, bf16>) {
    return {u16(value != value ? 0x7fc0 : nearest_bfloat16(reinterpret<u32>(float(value))))};
  } else return Element(value);
}

template <class Element, bool repeated, bool summed>
ADJGEN_INLINE ValueOf<Element> read(View<Element, repeated, summed> view, i64 offset) {
  return decode(view.data[offset]);
}

template <class Element, bool repeated>
ADJGEN_INLINE ValueOf<Element> read(InputView<Element, repeated> view, i64 offset) {
  const Element* const address = view.data + offset;
  if constexpr (same<Element, b8>) return decode(Element{read_only(&address->byte)});
  else if constexpr (sizeof(Element) == 2) return decode(Element{read_only(&address->bits)});
  else return decode(read_only(address));
}

template <class Element, bool repeated, bool summed, class T>
ADJGEN_INLINE void write(View<Element, repeated, summed> view, i64 offset, T value) {
  if constexpr (summed) view.data[offset] += value;
  else view.data[offset] = encode<Element>(value);
}

template <class Combine, class Element, class T>
ADJGEN_INLINE void combine_into(Element& element, T value) {
  element = Combine::apply(element, Element(value));
}

// ---- Places ----

template <class Element, bool repeated, bool summed, class Place>
ADJGEN_INLINE i64 offset_of(View<Element, repeated, summed>, Place place) {
  if constexpr (repeated && same<Place, Lane>) return place.offset;
  else return place;
}

template <class Place>
ADJGEN_INLINE bool reads(Place place) {
  if constexpr (same<Place, Lane>) return place.active();
  else return true;
}

// All threads compute a uniform value, and the first one writes it.
template <class Place>
ADJGEN_INLINE bool writes(Place place) {
  if constexpr (same<Place, Lane> || same<Place, Ints>) return reads(place);
  else return thread_index() == 0;
}

// ---- Elements that several threads combine into ----

template <class Combine, class Element>
ADJGEN_INLINE void combine_atomically(Element* address, Element value) {
  if constexpr (same<Combine, Add>) atomic_add(address, value);
  else {
    // A stale first reading is harmless: the swap corrects it, and a value that has lost a max stays lost.
    i64 seen = reinterpret<i64>(*address), expected;
    do {
      expected = seen;
      const i64 desired = reinterpret<i64>(Combine::apply(reinterpret<Element>(expected), value));
      if (desired == expected && !same<Combine, Multiply>) return;
      seen = compare_and_swap(reinterpret_cast<i64*>(address), expected, desired);
    } while (seen != expected);
  }
}

// Warps take turns, and within one so do the threads that have the same offset. All threads call it.
template <class Combine, class Element, class T>
ADJGEN_INLINE void combine_in_order(Element* data, i64 offset, T value, bool valid) {
  const u32 rivals = matching(offset) & ballot(valid);
  const int own_turn = valid ? count_bits(rivals & ((1u << index_in_warp()) - 1)) : -1;
  ADJGEN_NO_UNROLL
  for (int warp = 0; warp < warp_count(); ++warp) {
    for (int turn = 0; warp == warp_index() && ballot(own_turn >= turn); ++turn) {
      if (own_turn == turn) combine_into<Combine>(data[offset], value);
      warp_barrier();
    }
    barrier();
  }
}

// ---- The interface ----

template <class AnyView, class Place>
ADJGEN_INLINE auto load(AnyView view, Place place, bool valid = true) {
  using Value = decltype(read(view, 0));
  return valid & reads(place) ? read(view, offset_of(view, place)) : Value(0);
}

template <class Combine, class Element, bool repeated, bool summed, class Place, class T>
ADJGEN_INLINE void update(View<Element, repeated, summed> view, Place place, T value, bool valid = true) {
  if constexpr (changes_nothing<Combine, T>) {
  } else if constexpr (repeated && same<Place, Lane>) {
    // The sum is zero if no lane is valid, and then the offset may be out of range.
    const real sum = across<Add>(select(valid, value, real(0)), place);
    update<Add>(view, place.offset, sum, sum != 0);
  } else if constexpr (repeated && same<Place, Ints>) {
    combine_in_order<Combine>(view.data, place, value, valid);
  } else if (valid & writes(place)) {
    combine_into<Combine>(view.data[i64(place)], value);
  }
}

template <class Element, bool repeated, bool summed, class Place, class T>
ADJGEN_INLINE void store(View<Element, repeated, summed> view, Place place, T value, bool valid = true) {
  if constexpr (summed) update<Add>(view, place, value, valid);
  else if (valid & writes(place)) write(view, place, value);
}

template <class Combine, class Element, bool repeated, bool summed, class Place, class T>
ADJGEN_INLINE void scatter(View<Element, repeated, summed> view, Place place, T value, bool valid = true) {
  if constexpr (!changes_nothing<Combine, T>) {
    valid &= writes(place);
#ifdef ADJGEN_ORDERED
    combine_in_order<Combine>(view.data, offset_of(view, place), value, valid);
#else
    if (valid) combine_atomically<Combine>(view.data + offset_of(view, place), Element(value));
#endif
  }
}

// Other warps hide the wait.
template <class AnyView>
ADJGEN_INLINE void prefetch(AnyView, i64, i64) {}

template <class Temporary>
ADJGEN_INLINE auto scatter_target(const Worker& worker, const Context& context, const Temporary& buffer) {
  return worker.own(context, buffer);
}

template <class Value, class Place>
ADJGEN_INLINE Value load(EmptyView<Value>, Place, bool = true) { return {}; }

template <class Value, class... Ignored>
ADJGEN_INLINE void store(EmptyView<Value>, Ignored...) {}

template <class Combine, class Value, class... Ignored>
ADJGEN_INLINE void update(EmptyView<Value>, Ignored...) {}

template <class Combine, class Value, class... Ignored>
ADJGEN_INLINE void scatter(EmptyView<Value>, Ignored...) {}

// The word is in mapped host memory, where the launcher finds it without waiting for the stream.
// Not every bus has atomics, so the lowest number is only likely to be the one that stays.
ADJGEN_INLINE void report(const Context& context, i64 number, bool condition) {
  volatile i64& fault = *context.fault;
  if (condition && (fault == 0 || number < fault)) fault = number;
}

// Threads that left would miss the others' barriers, so each goes on, and keeps its bounds tests.
ADJGEN_INLINE bool gives_up(const Context& context, i64 number, bool condition) {
  report(context, number, condition);
  return false;
}

ADJGEN_INLINE bool assured(bool condition) { return condition; }

}  // namespace adjgen
