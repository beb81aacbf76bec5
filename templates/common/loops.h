// Serial loops. Before it includes this file the target defines ADJGEN_LOOP and declares `minimum`.
#pragma once

#include "common/basics.h"

#ifndef ADJGEN_SIZES
#define ADJGEN_SIZES 0
#endif

namespace adjgen {

// The launcher lists in ADJGEN_SIZES the inner sizes that this variant is for, with 0 for any.
template <int position>
ADJGEN_INLINE i64 inner_size(i64 given) {
  constexpr i64 listed[] = {ADJGEN_SIZES}, known = position < sizeof listed / sizeof(i64) ? listed[position] : 0;
  return known ? known : given;
}

// Calls `body(step)` for each step below `steps`, and flushes between runs of them but not at the end.
template <class Body, class... Sums>
ADJGEN_LOOP void each_step(i64 steps, Body body, Sums&... sums) {
  for (i64 step = 0;;) {
    const i64 stop = (Sums::flushes || ...) ? minimum(steps, step + flush_steps) : steps;
    for (; step < stop; ++step) body(step);
    if (stop >= steps) return;
    (sums.flush(), ...);
  }
}

ADJGEN_INLINE bool is_flush_step(i64 index, i64 end) { return (index + 1) % flush_steps == 0 || index + 1 == end; }
ADJGEN_INLINE bool is_flush_step_reversed(i64 index, i64 begin) { return index % flush_steps == 0 || index == begin; }

template <class Body, class... Sums>
ADJGEN_LOOP void each(i64 begin, i64 end, Body body, Sums&... sums) {
  each_step(end - begin, [&](i64 step) ADJGEN_BODY { body(begin + step); }, sums...);
}

// Calls `body(first, count)`.
template <class Body>
ADJGEN_LOOP void each_strip(i64 begin, i64 end, i64 length, Body body) {
  for (; begin < end; begin += length) body(begin, minimum(end - begin, length));
}

// The same strips, from the last to the first.
template <class Body>
ADJGEN_LOOP void each_strip_reversed(i64 begin, i64 end, i64 length, Body body) {
  if (end <= begin) return;
  for (i64 first = end - 1 - (end - 1 - begin) % length; first >= begin; first -= length) {
    body(first, minimum(end - first, length));
  }
}

template <class Body, class... Sums>
ADJGEN_LOOP void each_reversed(i64 begin, i64 end, Body body, Sums&... sums) {
  each_step(end - begin, [&](i64 step) ADJGEN_BODY { body(end - 1 - step); }, sums...);
}

}  // namespace adjgen
