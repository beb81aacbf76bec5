// The words that the launcher passes to a kernel. Every field is eight bytes wide.
#pragma once

namespace adjgen {

using real = ADJGEN_REAL;
using i64 = long long;
using i32 = int;
using f64 = double;
using f32 = float;
struct f16 { unsigned short bits; };
struct bf16 { unsigned short bits; };
struct b8 { unsigned char byte; };

// The launcher merges a call's batch axes into one inner axis and at most this many outer ones.
constexpr int outer_axes = 3;

struct Context {
  char* workspace;
  i64* fault;
  i64 outer[outer_axes];  // extents, slowest first, padded in front with ones
  i64 inner;
};

// Where an argument lies. Strides count elements.
struct Strides {
  void* data;
  i64 outer[outer_axes];
  i64 step;         // along the inner batch axis
  i64 axis_step;    // along the axis that an `axis` attr chose, in the `columns` schedule
  i64 worker_step;  // between the workers' copies of a Summed result
};

// `repeated` says that `step` is zero: the array is broadcast along the inner batch axis.
template <class Element, bool repeated = false>
struct Input : Strides { static constexpr bool present = true; };

template <class Element>
struct Output : Strides { static constexpr bool present = true; };

// The gradient of a broadcast input: stores add into the worker's own zeroed copy, in double.
template <bool repeated>
struct Summed : Strides { static constexpr bool present = true; };

// An omitted input, a gradient given as None, or a result that is not wanted.
struct Absent : Strides { static constexpr bool present = false; };

// A temporary in the workspace. Unless it is both `wanted` and `nonzero` it is never touched.
template <class Element, bool wanted = true, bool nonzero = true>
struct Buffer {
  i64 offset;       // in bytes
  i64 worker_step;  // in elements
  i64 elements;     // of one copy

  using Number = Element;
  static constexpr bool present = wanted && nonzero;
};

// One kernel's share-out. Task t covers tile `t % tiles` of the tiled axis; `t / tiles` numbers the rest.
struct Launch {
  i64 workers;
  i64 tasks;
  i64 tiles;
  i64 tile;    // steps per tile
  i64 extent;  // of the tiled axis; 1 if the kernel has no block axis
  // Where workers share a scatter's target by posting to one another: the offset and size of their outboxes.
  i64 outboxes;
  i64 outbox_bytes;
};

// A run of partial buffers: `copies` copies of `elements` eight-byte elements, `copy_step` elements apart.
struct Region {
  i64 offset;  // in bytes
  i64 elements;
  i64 copies;
  i64 copy_step;
  i64 combine;  // 0 add, 1 multiply, 2 max, 3 min
  i64 integer;  // i64 rather than double
};

// One step of a pass: a generated kernel, or the clearing or merging of a region.
constexpr i64 clear_entry = -1, merge_entry = -2;
struct Step {
  i64 entry;
  Launch launch;
  Region region;
};

}  // namespace adjgen
