// Serial loops and lane loops.
#pragma once

#include "cpu/integers.h"

namespace adjgen {

// How many terms a sum gathers in `real` before it moves them to a double.
constexpr int flush_steps = 64;

// Calls `body(step)` for each step below `steps`, and flushes between runs of them but not at the end.
template <class Body, class... Sums>
inline ADJGEN_BODY void each_step(i64 steps, Body body, Sums&... sums) {
  for (i64 step = 0;;) {
    const i64 stop = (Sums::flushes || ...) ? minimum(steps, step + flush_steps) : steps;
    for (; step < stop; ++step) body(step);
    if (stop == steps) return;
    (sums.flush(), ...);
  }
}

template <class Body, class... Sums>
inline ADJGEN_BODY void each(i64 begin, i64 end, Body body, Sums&... sums) {
  each_step(end - begin, [&](i64 step) ADJGEN_BODY { body(begin + step); }, sums...);
  (sums.flush(), ...);
}

template <class Body, class... Sums>
inline ADJGEN_BODY void each_reversed(i64 begin, i64 end, Body body, Sums&... sums) {
  each_step(end - begin, [&](i64 step) ADJGEN_BODY { body(end - 1 - step); }, sums...);
  (sums.flush(), ...);
}

// With `separate_tail`, full steps run a copy of the body in which every mask has folded away.
template <bool separate_tail = true, class Body, class... Sums>
inline ADJGEN_BODY void each_lane(i64 begin, i64 end, Body body, Sums&... sums) {
  const u64 extent = maximum(end - begin, 0);
  if constexpr (separate_tail) {
    each_step(extent / lanes, [&](i64 step) ADJGEN_BODY {
      body(Lane{begin + step * lanes, 0, lanes});
    }, sums...);
    if (const int rest = extent % lanes) body(Lane{end - rest, 0, rest});
  } else {
    each_step((extent + lanes - 1) / lanes, [&](i64 step) ADJGEN_BODY {
      const i64 index = begin + step * lanes;
      body(Lane{index, 0, int(minimum(end - index, lanes))});
    }, sums...);
  }
  (sums.flush(), ...);
}

// A worker's lanes are one thread.
ADJGEN_INLINE void barrier() {}

}  // namespace adjgen
