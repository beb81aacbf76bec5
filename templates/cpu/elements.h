// Conversions between the elements that arrays hold and the values that kernels compute with.
#pragma once

#include "cpu/arithmetic.h"

namespace adjgen {

// Each format has `Stored`, a plain number of its size, and `Value`, what a uniform load gives.
// `decode` and `encode` convert whole packs.
template <class Element>
struct Format {
  using Stored = Element;
  using Value = Uniform<Element>;
  static ADJGEN_INLINE Pack<Value> decode(Pack<Stored> stored) { return convert<Value>(stored); }
  static ADJGEN_INLINE Pack<Stored> encode(Pack<Value> values) { return convert<Stored>(values); }
};

// The members of the special formats are templates only so that they are not compiled unless used.
template <>
struct Format<b8> {
  using Stored = u8;
  using Value = bool;

  template <class Bytes>
  static ADJGEN_INLINE Mask decode(Bytes stored) { return convert<u32>(convert<u16>(stored)) != 0; }

  template <class Conditions>
  static ADJGEN_INLINE auto encode(Conditions values) {
    return convert<u8>(convert<u16>(values.template flags_for<i32>() & 1));
  }
};

template <>
struct Format<bf16> {
  using Stored = u16;
  using Value = real;

  template <class Halves>
  static ADJGEN_INLINE Reals decode(Halves stored) {
    return convert<real>((convert<u32>(stored) << 16).template as<float>());
  }

  template <class T>
  static ADJGEN_INLINE auto encode(T values) {
    const auto rounded = nearest_bfloat16(convert<float>(values).template as<u32>());
    return convert<u16>(select(values != values, 0x7fc0, rounded));
  }
};

template <>
struct Format<f16> {
  using Stored = u16;
  using Value = real;
  static constexpr u32 infinite = 0x7c00, dropped_bits = 13, bias_difference = 112 << 23;

  template <int... part>
  static ADJGEN_INLINE Reals decode(Pack<u16, Sequence<part...>> stored) {
#ifdef ADJGEN_CONVERTS_HALVES
    if constexpr (sizeof(stored.parts[0]) == sizeof(native::HalfRegister)) {
      return {native::from_halves(native::HalfRegister(stored.parts[part]))...};
    }
#endif
    const auto halves = convert<u32>(stored), size = halves & 0x7fff;
    const auto finite = ((size << dropped_bits).template as<float>() * 0x1p112f).template as<u32>();
    const auto bits = select(size >= infinite, finite | 0x7f800000, finite) | (halves ^ size) << 16;
    return convert<real>(bits.template as<float>());
  }

  template <int... part>
  static ADJGEN_INLINE auto encode(Pack<real, Sequence<part...>> values) {
    using Halves = Pack<u16, Sequence<part...>>;
#ifdef ADJGEN_CONVERTS_HALVES
    if constexpr (sizeof(typename Halves::Register) == sizeof(native::HalfRegister)) {
      return Halves{typename Halves::Register(native::to_halves(values.parts[part]))...};
    }
#endif
    const auto bits = convert<float>(values).template as<u32>(), size = bits & 0x7fffffff;
    const auto normal = (size - bias_difference + 0xfff + (size >> dropped_bits & 1)) >> dropped_bits;
    // Floats from 0.5 to 1 are spaced like denormal halves, so the addition does the rounding.
    const auto denormal = (size.template as<float>() + 0.5f).template as<u32>() - reinterpret<u32>(0.5f);
    const auto rounded = select(size < reinterpret<u32>(0x1p-14f), denormal, at_most(normal, infinite));
    return Halves(convert<u16>(select(values != values, 0x7e00, rounded) | (bits ^ size) >> 16));
  }
};

template <class Element> using Stored = typename Format<Element>::Stored;
template <class Element> using ValueOf = typename Format<Element>::Value;
template <class Element> constexpr bool is_half = same<Element, f16> || same<Element, bf16>;

template <class Element>
ADJGEN_INLINE ValueOf<Element> decode(Stored<Element> stored) {
  if constexpr (is_half<Element>) return Format<Element>::decode(Pack<Stored<Element>>(stored))[0];
  else return ValueOf<Element>(stored);
}

template <class Element>
ADJGEN_INLINE Stored<Element> encode(ValueOf<Element> value) {
  if constexpr (is_half<Element>) return Format<Element>::encode(Pack<ValueOf<Element>>(value))[0];
  else return Stored<Element>(value);
}

}  // namespace adjgen
