// Varying values. A pack holds one element per lane in several registers, its parts. Every operation
// is applied to all parts before the next begins, so their dependency chains overlap.
#pragma once

#include "cpu/native.h"

namespace adjgen {

constexpr bool single_precision = sizeof(real) == 4;
constexpr int register_lanes = native::register_bytes / sizeof(real);
// AVX-512 has the same number of lanes as AVX2 in half as many registers.
constexpr int real_parts = native::register_bytes == 64 ? (ADJGEN_PARTS + 1) / 2 : ADJGEN_PARTS;
constexpr int lanes = real_parts * register_lanes;

// Elements wider than `real` take twice as many registers; narrower ones leave theirs partly empty.
template <class Element>
constexpr int part_size = sizeof(Element) > sizeof(real) ? register_lanes / 2 : register_lanes;

template <class Element, class Parts = Count<lanes / part_size<Element>>>
struct Pack;
struct Mask;

template <class Element> using Flag = Either<sizeof(Element) == 8, i64, i32>;  // a mask's element
using Word = Either<single_precision, u32, u64>;                               // a real's bits

using Reals = Pack<real>;
using Ints = Pack<i64>;
using Words = Pack<Word>;

// Converts each lane as a C cast would.
template <class To, class From, int... part>
ADJGEN_INLINE Pack<To> convert(Pack<From> from, Sequence<part...>) {
  using Register = typename Pack<To>::Register;
  if constexpr (part_size<To> == part_size<From>) {
    return {native::convert<Register>(from.parts[part])...};
  } else if constexpr (part_size<To> < part_size<From>) {
    return {native::convert<Register>(native::half<part % 2>(from.parts[part / 2]))...};
  } else {
    return {
        native::narrow<Register>(from.parts[2 * part], from.parts[2 * part + 1], Count<register_lanes>{})...};
  }
}

template <class To, class From>
ADJGEN_INLINE Pack<To> convert(Pack<From> from) {
  if constexpr (same<To, From>) return from;
  else return convert<To>(from, typename Pack<To>::Parts{});
}

// The operators are friends, not templates: that makes them quick to resolve, and lets a uniform
// operand convert. They take references because copies, though optimised away, slow the compiler down.
#define ADJGEN_ARITHMETIC(symbol)                                           \
  friend ADJGEN_INLINE Pack operator symbol(const Pack& a, const Pack& b) { \
    return {(a.parts[part] symbol b.parts[part])...};                       \
  }
#define ADJGEN_COMPARISON(symbol)                                                           \
  friend ADJGEN_INLINE auto operator symbol(const Pack& a, const Pack& b) {                 \
    using Flags = Pack<Flag<Element>>;                                                      \
    return to_mask(Flags{typename Flags::Register(a.parts[part] symbol b.parts[part])...}); \
  }

template <class Element, int... part>
struct Pack<Element, Sequence<part...>> {
  using Parts = Sequence<part...>;
  using Register = native::Vector<Element, part_size<Element>>;
  template <int> using Part = Register;

  Register parts[sizeof...(part)];

  Pack() = default;
  ADJGEN_INLINE Pack(Part<part>... registers) : parts{registers...} {}
  ADJGEN_INLINE Pack(Element value) : parts{Part<part>(value - Register{})...} {}

  // The pack whose lane i is `function(i)`.
  template <class Function>
  static ADJGEN_INLINE Pack generate(Function function) {
    return {generate_part(function, part * part_size<Element>, Count<part_size<Element>>{})...};
  }

  static ADJGEN_INLINE Pack numbered() { return generate([](int lane) ADJGEN_ALWAYS { return lane; }); }

  ADJGEN_INLINE Element operator[](int lane) const {
    return parts[unsigned(lane) / part_size<Element>][unsigned(lane) % part_size<Element>];
  }

  ADJGEN_INLINE void set(int lane, Element value) {
    parts[unsigned(lane) / part_size<Element>][unsigned(lane) % part_size<Element>] = value;
  }

  // A copy made register by register, for where a pack must be in memory, as in a call that is not inlined.
  // Otherwise GCC keeps the original there too and moves it in small pieces, which stalls later loads.
  ADJGEN_INLINE Pack detached() const { return {parts[part]...}; }

  // The same bits as another type of the same size.
  template <class To>
  ADJGEN_INLINE Pack<To> as() const { return {typename Pack<To>::Register(parts[part])...}; }

  ADJGEN_ARITHMETIC(+) ADJGEN_ARITHMETIC(-) ADJGEN_ARITHMETIC(*) ADJGEN_ARITHMETIC(/)
  ADJGEN_ARITHMETIC(&) ADJGEN_ARITHMETIC(|) ADJGEN_ARITHMETIC(^)
  ADJGEN_ARITHMETIC(<<) ADJGEN_ARITHMETIC(>>)
  ADJGEN_COMPARISON(==) ADJGEN_COMPARISON(!=)
  ADJGEN_COMPARISON(<) ADJGEN_COMPARISON(<=) ADJGEN_COMPARISON(>) ADJGEN_COMPARISON(>=)

  friend ADJGEN_INLINE Pack operator-(const Pack& a) { return {(-a.parts[part])...}; }

  friend ADJGEN_INLINE Pack fma(const Pack& a, const Pack& b, const Pack& c) {
    return {native::fma(a.parts[part], b.parts[part], c.parts[part])...};
  }
  friend ADJGEN_INLINE Pack sqrt(const Pack& x) { return {native::sqrt(x.parts[part])...}; }
  friend ADJGEN_INLINE Pack round(const Pack& x) {
    return {native::round<native::to_nearest_even>(x.parts[part])...};
  }
  friend ADJGEN_INLINE Pack floor(const Pack& x) {
    return {native::round<native::downwards>(x.parts[part])...};
  }
  friend ADJGEN_INLINE Pack ceil(const Pack& x) { return {native::round<native::upwards>(x.parts[part])...}; }

  // One instruction each. They keep a NaN in `x` and ignore one in `limit`.
  friend ADJGEN_INLINE Pack at_least(const Pack& x, const Pack& limit) {
    return {native::larger(limit.parts[part], x.parts[part])...};
  }
  friend ADJGEN_INLINE Pack at_most(const Pack& x, const Pack& limit) {
    return {native::smaller(limit.parts[part], x.parts[part])...};
  }

  friend ADJGEN_INLINE Pack maximum(const Pack& a, const Pack& b) { return at_least(a, b).with_nan_of(b); }
  friend ADJGEN_INLINE Pack minimum(const Pack& a, const Pack& b) { return at_most(a, b).with_nan_of(b); }

  static ADJGEN_INLINE Pack blend(Pack<Flag<Element>> flags, Pack a, Pack b) {
    return {(flags.parts[part] < 0 ? a.parts[part] : b.parts[part])...};
  }

 private:
  template <class Function, int... index>
  static ADJGEN_INLINE Register generate_part(Function function, int first, Sequence<index...>) {
    return Register{Element(function(first + index))...};
  }

  // A true flag is all ones, which is a NaN.
  ADJGEN_INLINE Pack with_nan_of(Pack other) const {
    using Flags = decltype(parts[0] < parts[0]);
    return {Register(Flags(parts[part]) | (other.parts[part] != other.parts[part]))...};
  }
};

#undef ADJGEN_ARITHMETIC
#undef ADJGEN_COMPARISON

// ---- Conditions ----

struct Mask {
  using Flags = Pack<Flag<real>>;
  Flags flags;

  Mask() = default;
  ADJGEN_INLINE explicit Mask(Flags flags) : flags(flags) {}
  ADJGEN_INLINE Mask(bool condition) : flags(-Flag<real>(condition)) {}

  // The flags that go with a pack of `Element`.
  template <class Element>
  ADJGEN_INLINE Pack<Flag<Element>> flags_for() const { return convert<Flag<Element>>(flags); }

  // Bit i is lane i.
  ADJGEN_INLINE u64 bits() const { return bits(Flags::Parts{}); }

  friend ADJGEN_INLINE Mask operator&(const Mask& a, const Mask& b) { return Mask(a.flags & b.flags); }
  friend ADJGEN_INLINE Mask operator|(const Mask& a, const Mask& b) { return Mask(a.flags | b.flags); }
  friend ADJGEN_INLINE Mask operator!(const Mask& a) { return a.negated(Flags::Parts{}); }
  friend ADJGEN_INLINE bool any(const Mask& a) { return a.any_of(Flags::Parts{}); }
  friend ADJGEN_INLINE bool all(const Mask& a) { return a.all_of(Flags::Parts{}); }

 private:
  template <int... part>
  ADJGEN_INLINE u64 bits(Sequence<part...>) const {
    return ((native::to_bits(flags.parts[part]) << part * register_lanes) | ...);
  }

  template <int... part>
  ADJGEN_INLINE bool any_of(Sequence<part...>) const { return native::any((flags.parts[part] | ...)); }

  template <int... part>
  ADJGEN_INLINE bool all_of(Sequence<part...>) const { return native::all((flags.parts[part] & ...)); }

  template <int... part>
  ADJGEN_INLINE Mask negated(Sequence<part...>) const {
    return Mask(Flags{Flags::Register(flags.parts[part] == 0)...});
  }
};

template <class Element>
ADJGEN_INLINE Mask to_mask(Pack<Element> flags) { return Mask(convert<Flag<real>>(flags)); }

ADJGEN_INLINE bool any(bool condition) { return condition; }
ADJGEN_INLINE bool all(bool condition) { return condition; }

// Calls `body(lane)` for each true lane, in order.
template <class Body>
ADJGEN_INLINE void each_true(u64 bits, Body body) {
  for (; bits != 0; bits &= bits - 1) body(__builtin_ctzll(bits));
}

// ---- Mixing uniform and varying operands ----

// `Varying` is the type that holds one T per lane. Where two meet, the higher `rank` wins: an `int` may
// stand for a real or a condition.
template <class VaryingType, bool is_uniform, int its_rank>
struct Traits {
  using Varying = VaryingType;
  static constexpr bool uniform = is_uniform;
  static constexpr int rank = its_rank;
};
template <class T> struct TraitsOf : Traits<Ints, true, 0> {};
template <> struct TraitsOf<bool> : Traits<Mask, true, 1> {};
template <> struct TraitsOf<Mask> : Traits<Mask, false, 1> {};
template <> struct TraitsOf<float> : Traits<Reals, true, 2> {};
template <> struct TraitsOf<double> : Traits<Reals, true, 2> {};
template <> struct TraitsOf<Ints> : Traits<Ints, false, 0> {};
template <class Element> struct TraitsOf<Pack<Element>> : Traits<Pack<Element>, false, 3> {};

template <class... T> constexpr bool is_uniform = (TraitsOf<T>::uniform && ...);
template <class T> using Varying = typename TraitsOf<T>::Varying;
template <class T>
using Uniform = Either<same<Varying<T>, Ints>, i64, Either<same<Varying<T>, Mask>, bool, real>>;
template <class A, class B> using Higher = Either<(TraitsOf<A>::rank < TraitsOf<B>::rank), B, A>;
template <class A, class B>
using Common = Either<is_uniform<A, B>, Uniform<Higher<A, B>>, Varying<Higher<A, B>>>;

template <class Element>
ADJGEN_INLINE Pack<Element> blend(const Mask& mask, const Pack<Element>& a, const Pack<Element>& b) {
  return Pack<Element>::blend(mask.flags_for<Element>(), a, b);
}

ADJGEN_INLINE Mask blend(const Mask& mask, const Mask& a, const Mask& b) {
  return (mask & a) | ((!mask) & b);
}

template <class Condition, class A, class B>
ADJGEN_INLINE auto select(const Condition& condition, const A& a, const B& b) {
  using Result = Either<is_uniform<Condition>, Common<A, B>, Varying<Higher<A, B>>>;
  if constexpr (is_uniform<Condition>) return condition ? Result(a) : Result(b);
  else return blend(condition, Result(a), Result(b));
}

}  // namespace adjgen
