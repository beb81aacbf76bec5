// The index of a lane loop.
#pragma once

#include "cpu/packs.h"

namespace adjgen {

// Integers a step apart, one per lane, as in a window with a stride.
template <class Integers>
struct Progression {
  i64 first, step;

  ADJGEN_INLINE operator Integers() const { return Integers::numbered() * step + first; }

  friend ADJGEN_INLINE Progression operator+(Progression a, i64 b) { return {a.first + b, a.step}; }
  friend ADJGEN_INLINE Progression operator+(i64 a, Progression b) { return b + a; }
  friend ADJGEN_INLINE Progression operator-(Progression a, i64 b) { return a + -b; }

  // Small numbers need no 64-bit vectors.
  friend ADJGEN_INLINE Mask operator<(Progression a, i64 b) {
    constexpr i64 small = 1 << 20;
    const i64 gap = b - a.first;
    const bool fits = (u64(a.step + small) < 2 * small) & (u64(gap + small * lanes) < 2 * small * lanes);
    if (__builtin_expect(!fits, false)) return Integers(a) < b;
    return Mask::Flags::numbered() * Flag<real>(a.step) < Flag<real>(gap);
  }
  friend ADJGEN_INLINE Mask operator<=(i64 a, Progression b) { return !(b < a); }
};

// Consecutive integers, one per lane. As a template argument, `Integers` brings its friends into
// argument-dependent lookup, so that what is not defined here is done on `Ints`.
template <class Integers>
struct Consecutive {
  i64 index;  // of the loop, at its first lane
  i64 shift;  // what has been added since; a repeated view uses this alone
  int count;  // of active lanes
  int most = lanes;  // a constant limit on `count`, past which the compiler drops the arithmetic

  ADJGEN_INLINE i64 first() const { return index + shift; }
  // Scratch has room for the inactive lanes too, so they need no mask.
  ADJGEN_INLINE Consecutive slot() const { return {0, 0, most, most}; }
  ADJGEN_INLINE operator Integers() const { return Integers::numbered() + first(); }

  // Whether a whole step lies from `begin` up to `end`, and that step.
  ADJGEN_INLINE bool is_within(i64 begin, i64 end) const {
    // Steps begin at multiples of the lane count, so a short row of known length has no such step to compile.
    const i64 room = end - (begin + lanes - 1) / lanes * lanes;
    if (__builtin_constant_p(room) && room < lanes) return false;
    return __builtin_expect(begin <= index && index + lanes <= end, true);
  }
  ADJGEN_INLINE Consecutive filled() const { return {index, shift, lanes}; }

  // Whether the compiler knows that no register is partly active.
  ADJGEN_INLINE bool surely_whole() const { return __builtin_constant_p(count) && count % register_lanes == 0; }
  ADJGEN_INLINE Mask active() const { 
    return (Mask::Flags::numbered() < count) & (Mask::Flags::numbered() < most);
  }

  friend ADJGEN_INLINE Consecutive operator+(Consecutive a, i64 b) { return {a.index, a.shift + b, a.count, a.most}; }
  friend ADJGEN_INLINE Consecutive operator+(i64 a, Consecutive b) { return b + a; }
  friend ADJGEN_INLINE Consecutive operator-(Consecutive a, i64 b) { return a + -b; }

  friend ADJGEN_INLINE Progression<Integers> operator*(Consecutive a, i64 b) { return {a.first() * b, b}; }
  friend ADJGEN_INLINE Progression<Integers> operator*(i64 a, Consecutive b) { return b * a; }

  // The lane that equals `value`, or one just outside. Comparing with this needs no 64-bit vectors.
  ADJGEN_INLINE int position_of(i64 value) const {
    return value < first() ? -1 : u64(value - first()) > lanes ? lanes : int(value - first());
  }

#define ADJGEN_COMPARISON(symbol)                                   \
  friend ADJGEN_INLINE Mask operator symbol(Consecutive a, i64 b) { \
    return Mask::Flags::numbered() symbol a.position_of(b);         \
  }                                                                 \
  friend ADJGEN_INLINE Mask operator symbol(i64 a, Consecutive b) { \
    return b.position_of(a) symbol Mask::Flags::numbered();         \
  }
  ADJGEN_COMPARISON(==) ADJGEN_COMPARISON(!=)
  ADJGEN_COMPARISON(<) ADJGEN_COMPARISON(<=) ADJGEN_COMPARISON(>) ADJGEN_COMPARISON(>=)
#undef ADJGEN_COMPARISON
};

using Lane = Consecutive<Ints>;
using Spaced = Progression<Ints>;
template <> struct TraitsOf<Lane> : TraitsOf<Ints> {};
template <> struct TraitsOf<Spaced> : TraitsOf<Ints> {};

ADJGEN_INLINE constexpr i64 lane_count() { return lanes; }

}  // namespace adjgen
