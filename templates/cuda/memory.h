// Loads, stores, updates and scatters of single elements.
#pragma once

#include "cuda/reductions.h"
#include "cuda/views.h"

namespace adjgen {

// ---- Elements ----

ADJGEN_INLINE real decode(f32 element) { return element; }
ADJGEN_INLINE real decode(f64 element) { return real(element); }
ADJGEN_INLINE real decode(f16 element) { return half_to_float(element.bits); }
ADJGEN_INLINE real decode(bf16 element) { return same_bits<float>(u32(element.bits) << 16); }
ADJGEN_INLINE i64 decode(i32 element) { return element; }
ADJGEN_INLINE i64 decode(i64 element) { return element; }
ADJGEN_INLINE bool decode(b8 element) { return element.byte != 0; }

template <class View> using Value = decltype(decode(typename View::Element()));

template <class Element, class T>
ADJGEN_INLINE Element encode(T value) {
  if constexpr (is_same<Element, f16>) return {float_to_half(float(value))};
  else if constexpr (is_same<Element, bf16>) {
    const u32 bits = same_bits<u32>(float(value));
    const u32 nearest_even = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return {static_cast<unsigned short>(value != value ? 0x7fff : nearest_even)};
  } else if constexpr (is_same<Element, b8>) return {bool(value)};
  else return Element(value);
}

template <class Element>
ADJGEN_INLINE Element read_constant(const Element* address) {
  if constexpr (sizeof(Element) == 1) return {read_only(&address->byte)};
  else if constexpr (sizeof(Element) == 2) return {read_only(&address->bits)};
  else return read_only(address);
}

template <class View>
ADJGEN_INLINE Value<View> read(View view, i64 offset) {
  if constexpr (View::access == Access::constant) return decode(read_constant(view.data + offset));
  else return decode(view.data[offset]);
}

template <class View, class T>
ADJGEN_INLINE void write(View view, i64 offset, T value) {
  if constexpr (View::access != Access::summed) view.data[offset] = encode<typename View::Element>(value);
  else if constexpr (!is_same<T, Zero>) view.data[offset] += value;
}

template <class Combine, class Element, class T>
ADJGEN_INLINE void combine_into(Element& element, T value) { element = Combine::apply(element, Element(value)); }

// ---- Places ----

template <class View, class Place>
ADJGEN_INLINE i64 offset_of(Place place) {
  if constexpr (View::repeated && is_same<Place, Lane>) return place.offset;
  else return place;
}

template <class Place>
ADJGEN_INLINE bool reads(Place place) {
  if constexpr (is_same<Place, Lane>) return place.active();
  else return true;
}

// All threads compute a uniform value, and the first one writes it.
template <class Place>
ADJGEN_INLINE bool writes(Place place) {
  if constexpr (is_same<Place, Lane> || is_same<Place, Ints>) return reads(place);
  else return thread_index() == 0;
}

// ---- Elements that several threads combine into ----

template <class Combine, class Element>
ADJGEN_INLINE void combine_atomically(Element* address, Element value) {
  if constexpr (is_same<Combine, Add>) atomic_add(address, value);
  else {
    // A stale first reading is harmless: the swap corrects it, and a value that has lost a max stays lost.
    i64 seen = same_bits<i64>(*address), expected;
    do {
      expected = seen;
      const i64 desired = same_bits<i64>(Combine::apply(same_bits<Element>(expected), value));
      if (desired == expected && !is_same<Combine, Multiply>) return;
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

template <class View, class Place>
ADJGEN_INLINE auto load(View view, Place place, bool valid = true) {
  if constexpr (View::access == Access::absent) return Zero();
  else if constexpr (View::access == Access::unwanted) return Value<View>(0);
  else return valid & reads(place) ? read(view, offset_of<View>(place)) : Value<View>(0);
}

template <class View, class Place, class T>
ADJGEN_INLINE void store(View view, Place place, T value, bool valid = true) {
  constexpr bool is_shared_sum = View::access == Access::summed && View::repeated && !is_same<T, Zero>;
  if constexpr (!View::is_live) {
  } else if constexpr (is_shared_sum && is_same<Place, Lane>) {
    // With no valid lane the offset may be out of range.
    const real sum = across<Add>(select(valid, value, real(0)), place);
    if (thread_index() == 0 && sum != 0) write(view, place.offset, sum);
  } else if constexpr (is_shared_sum && is_same<Place, Ints>) {
    combine_in_order<Add>(view.data, place, value, valid);
  } else if (valid & writes(place)) {
    write(view, place, value);
  }
}

template <class Combine, class View, class Place, class T>
ADJGEN_INLINE void update(View view, Place place, T value, bool valid = true) {
  if constexpr (View::access == Access::summed) store(view, place, value, valid);
  else if constexpr (View::is_live && !(is_same<T, Zero> && is_same<Combine, Add>)) {
    if (valid & writes(place)) combine_into<Combine>(view.data[i64(place)], value);
  }
}

template <class Combine, class View, class Place, class T>
ADJGEN_INLINE void scatter(View view, Place place, T value, bool valid = true) {
  if constexpr (View::is_live && !(is_same<T, Zero> && is_same<Combine, Add>)) {
    const i64 offset = offset_of<View>(place);
    valid &= writes(place);
#ifdef ADJGEN_ORDERED
    combine_in_order<Combine>(view.data, offset, value, valid);
#else
    if (valid) combine_atomically<Combine>(view.data + offset, typename View::Element(value));
#endif
  }
}

// The word is in mapped host memory, where the launcher finds it without waiting for the stream.
ADJGEN_INLINE void report(const Context& context, i64 number, bool condition) {
  if (condition) *context.fault = number;
}

}  // namespace adjgen
