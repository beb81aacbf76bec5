// The loops over a block's tasks and over lanes.
#pragma once

#include "cuda/arithmetic.h"
#include "common/loops.h"
#include "common/views.h"

namespace adjgen {

template <class Body>
ADJGEN_LOOP void each_task(const Worker& worker, Body body) {
  const Launch& launch = worker.launch;
  ADJGEN_NO_UNROLL
  for (i64 number = worker.number; number < launch.tasks; number += launch.workers) {
    Task task = {worker, 0, 0, number, 0, {}};
    task.begin = task.take(launch.tiles) * launch.tile;
    task.end = minimum(task.begin + launch.tile, launch.extent);
    body(task);
  }
}

// The block's size is not a constant, so counting the steps in advance would cost a division.
template <bool is_short = true, class Body, class... Sums>
ADJGEN_LOOP void each_lane(i64 begin, i64 end, Body body, Sums&... sums) {
  const i64 lanes = lane_count();
  u32 steps_taken = 0;
  const auto advance = [&](int steps) ADJGEN_BODY {
    begin += steps * lanes;
    if ((steps_taken += steps) % flush_steps == 0) (sums.flush(), ...);
  };
  // Several whole steps in a row have no branch between them, so their loads are in flight together.
  // A body that captures many values has enough loads of its own, and its copies would spill.
  if constexpr (is_short && sizeof(Body) <= 10 * sizeof(void*)) {
    constexpr int steps = 4;
    ADJGEN_NO_UNROLL
    for (; end - begin >= steps * lanes; advance(steps)) {
      ADJGEN_UNROLL
      for (int step = 0; step < steps; ++step) body(Lane{begin + step * lanes + thread_index(), 0, true});
    }
  }
  ADJGEN_NO_UNROLL
  for (; begin < end; advance(1)) {
    const i64 index = begin + thread_index();
    body(Lane{index, 0, index < end});
  }
}

}  // namespace adjgen
