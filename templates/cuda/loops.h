// The loops over a block's tasks, over serial steps and over lanes.
#pragma once

#include "cuda/views.h"

namespace adjgen {

constexpr int steps_per_flush = 64;

template <class Body>
ADJGEN_INLINE void each_task(const Worker& worker, Body body) {
  ADJGEN_NO_UNROLL
  for (i64 number = worker.index; number < worker.launch.tasks; number += worker.launch.workers)
    body(Task(worker, number));
}

// Counts a loop's steps, and flushes its sums when they are due.
struct Flusher {
  int steps = 0;

  template <class... Sums>
  ADJGEN_INLINE void count(int taken, Sums&... sums) {
    if ((steps += taken) < steps_per_flush) return;
    (sums.flush(), ...);
    steps = 0;
  }
};

template <class Body, class... Sums>
ADJGEN_INLINE void each(i64 begin, i64 end, Body body, Sums&... sums) {
  Flusher flusher;
  for (i64 index = begin; index < end; ++index) {
    body(index);
    flusher.count(1, sums...);
  }
  (sums.flush(), ...);
}

template <class Body, class... Sums>
ADJGEN_INLINE void each_reversed(i64 begin, i64 end, Body body, Sums&... sums) {
  each(begin, end, [&](i64 index) ADJGEN_BODY { body(end - 1 - (index - begin)); }, sums...);
}

template <bool is_short = true, class Body, class... Sums>
ADJGEN_INLINE void each_lane(i64 begin, i64 end, Body body, Sums&... sums) {
  const i64 lanes = lane_count();
  Flusher flusher;
  if constexpr (is_short) {
    // Several whole steps in a row have no branch between them, so their loads are in flight together.
    constexpr int steps = 4;
    ADJGEN_NO_UNROLL
    for (; end - begin >= steps * lanes; begin += steps * lanes) {
      ADJGEN_UNROLL
      for (int step = 0; step < steps; ++step) body(Lane{begin + step * lanes + thread_index(), 0, true});
      flusher.count(steps, sums...);
    }
  }
  ADJGEN_NO_UNROLL
  for (; begin < end; begin += lanes) {
    const i64 index = begin + thread_index();
    body(Lane{index, 0, index < end});
    flusher.count(1, sums...);
  }
  (sums.flush(), ...);
}

}  // namespace adjgen
