// The loops over a worker's tasks and over lanes.
#pragma once

#include "cpu/integers.h"
#include "common/loops.h"
#include "common/views.h"

namespace adjgen {

// Where the share of worker `number` begins, when `workers` split `total` evenly and in order.
ADJGEN_INLINE i64 share_begin(i64 total, i64 number, i64 workers) {
  return workers == 1 ? total * number : total / workers * number + minimum(number, total % workers);
}

template <class Body>
ADJGEN_LOOP void each_task(const Worker& worker, Body body) {
  const Launch& launch = worker.launch;
  const i64 first = share_begin(launch.tasks, worker.number, launch.workers);
  const i64 last = share_begin(launch.tasks, worker.number + 1, launch.workers);
  if (first == last) return;
  i64 tile = first % launch.tiles, rest = first / launch.tiles;
  for (i64 task = first; task < last; ++task) {
    const i64 begin = tile * launch.tile;
    body(Task{worker, begin, minimum(begin + launch.tile, launch.extent), rest, 0, {}});
    if (++tile == launch.tiles) {
      tile = 0;
      ++rest;
    }
  }
}

// With `separate_tail`, full steps run a copy of the body in which every mask has folded away, and
// the rest goes a register at a time, which suits short rows.
template <bool separate_tail = true, class Body, class... Sums>
ADJGEN_LOOP void each_lane(i64 begin, i64 end, Body body, Sums&... sums) {
  const u64 extent = maximum(end - begin, 0);
  if constexpr (separate_tail) {
    each_step(extent / lanes, [&](i64 step) ADJGEN_BODY {
      body(Lane{begin + step * lanes, 0, lanes});
    }, sums...);
    const bool are_alike = __builtin_constant_p(extent) && (extent % register_lanes == 0 || extent < register_lanes);
    for (i64 index = end - extent % lanes; index < end; index += register_lanes) {
      body(Lane{index, 0, int(minimum(are_alike ? i64(extent) : end - index, register_lanes)), register_lanes});
    }
  } else {
    const bool are_full = __builtin_constant_p(extent) && extent % lanes == 0;
    each_step((extent + lanes - 1) / lanes, [&](i64 step) ADJGEN_BODY {
      const i64 index = begin + step * lanes;
      body(Lane{index, 0, are_full ? lanes : int(minimum(end - index, lanes))});
    }, sums...);
  }
}

// A worker's lanes are one thread.
ADJGEN_INLINE void barrier() {}

}  // namespace adjgen
