// The types of varying values, and the places that tell one thread's element from the whole block's.
#pragma once

#include "common/basics.h"

namespace adjgen {

constexpr int warp_size = 32;
constexpr int most_lanes = 256;
constexpr int most_warps = most_lanes / warp_size;

ADJGEN_INLINE i64 lane_count() { return thread_count(); }
ADJGEN_INLINE int warp_index() { return unsigned(thread_index()) / warp_size; }
ADJGEN_INLINE int warp_count() { return unsigned(thread_count()) / warp_size; }
ADJGEN_INLINE int index_in_warp() { return unsigned(thread_index()) % warp_size; }

using Reals = real;
using Mask = bool;

// Threads may branch apart wherever they need no barrier, so each one answers for itself.
ADJGEN_INLINE bool any(Mask mask) { return mask; }

// Marks a place as each thread's own. In arithmetic it decays to i64, which is as true of one thread.
struct Ints {
  i64 value;

  ADJGEN_INLINE Ints(i64 value = 0) : value(value) {}
  ADJGEN_INLINE operator i64() const { return value; }
};

ADJGEN_INLINE Ints spaced(i64 offset) { return offset; }

// A lane loop's index, plus a uniform offset. The two stay apart because a repeated view ignores the first.
struct Lane {
  i64 index;
  i64 offset;
  bool is_active;

  ADJGEN_INLINE Mask active() const { return is_active; }
  ADJGEN_INLINE Lane slot() const { return {thread_index(), 0, is_active}; }
  ADJGEN_INLINE operator i64() const { return offset + index; }

  // Whether the block's whole step lies from `begin` up to `end`, and that step.
  ADJGEN_INLINE bool is_within(i64 begin, i64 end) const {
    const i64 first = index - thread_index();
    return begin <= first && first + lane_count() <= end;
  }
  ADJGEN_INLINE Lane filled() const { return {index, offset, true}; }
};

// Only a plain integer keeps a Lane a Lane. An overload for i64 would compete with the built-in operators.
template <class T> struct Shifts {};
template <> struct Shifts<int> { using Result = Lane; };
template <> struct Shifts<i64> { using Result = Lane; };

template <class T>
ADJGEN_INLINE typename Shifts<T>::Result operator+(Lane lane, T shift) {
  return {lane.index, lane.offset + shift, lane.is_active};
}
template <class T>
ADJGEN_INLINE typename Shifts<T>::Result operator+(T shift, Lane lane) { return lane + shift; }
template <class T>
ADJGEN_INLINE typename Shifts<T>::Result operator-(Lane lane, T shift) { return lane + -i64(shift); }

// The type that a value takes part in arithmetic as.
template <class T> struct UniformOf { using type = T; };
template <> struct UniformOf<int> { using type = i64; };
template <> struct UniformOf<Ints> { using type = i64; };
template <> struct UniformOf<Lane> { using type = i64; };
template <class T> using Uniform = typename UniformOf<T>::type;

template <class A, class B> using Common = decltype(true ? Uniform<A>() : Uniform<B>());

}  // namespace adjgen
