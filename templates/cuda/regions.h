// The kernels that clear the workers' partial results before a pass's kernel, and merge them after it.
// They are compiled once, apart from the passes.
#pragma once

#include "cuda/target.h"

namespace adjgen {
namespace regions {

// Chooses at run time, which keeps these kernels quick to compile. They wait for memory anyway.
template <class Action>
ADJGEN_INLINE i64 with_combine(const Region& region, Action action) {
  const auto typed = [&](auto combine) ADJGEN_BODY {
    return region.integer ? action(combine, i64()) : reinterpret<i64>(action(combine, double()));
  };
  switch (region.combine) {
    case 0: return typed(Add());
    case 1: return typed(Multiply());
    case 2: return typed(Max());
    default: return typed(Min());
  }
}

ADJGEN_INLINE i64 identity(const Region& region) {
  return with_combine(region, [](auto combine, auto kind) ADJGEN_BODY {
    return combine.template identity<decltype(kind)>();
  });
}

ADJGEN_INLINE i64 apply(const Region& region, i64 a, i64 b) {
  return with_combine(region, [=](auto combine, auto kind) ADJGEN_BODY {
    return combine.apply(reinterpret<decltype(kind)>(a), reinterpret<decltype(kind)>(b));
  });
}

ADJGEN_INLINE void clear(i64* words, const Region& region) {
  const i64 word = identity(region), padding = region.copy_step - region.elements;
  ADJGEN_NO_UNROLL
  for (i64 number = block_index() * lane_count() + thread_index(); number < region.copies * region.elements;
       number += block_count() * lane_count())
    words[number + (padding ? number / region.elements * padding : 0)] = word;
}

// A block takes a few elements at a time. Teams of threads each combine some of their copies, and then
// meet in a tree. The number of teams, and so the order, depends only on the number of copies.
ADJGEN_INLINE void merge(i64* words, const Region& region) {
  constexpr int copies_per_team = 16, narrowest_team = 4;  // four words are one sector
  int teams = 1, width = most_lanes;
  for (; width > narrowest_team && teams * copies_per_team < region.copies; width /= 2) teams *= 2;
  const int thread = thread_index(), team = thread / width;

  ADJGEN_SHARED i64 of_thread[most_lanes];
  ADJGEN_NO_UNROLL
  for (i64 first = block_index() * width; first < region.elements; first += block_count() * width) {
    const i64 element = first + thread % width;
    const bool exists = element < region.elements;
    i64 word = identity(region);
    ADJGEN_NO_UNROLL
    for (i64 copy = team; exists && copy < region.copies; copy += teams)
      word = apply(region, word, words[copy * region.copy_step + element]);
    ADJGEN_NO_UNROLL
    for (int distance = most_lanes / 2; distance >= width; distance /= 2) {
      of_thread[thread] = word;
      barrier();
      if (thread < distance) word = apply(region, word, of_thread[thread + distance]);
      barrier();
    }
    if (exists && team == 0) words[element] = word;
  }
}

}  // namespace regions
}  // namespace adjgen

// Both are launched with `most_lanes` threads a block, on a grid of any size.
ADJGEN_GLOBAL(clear_region, char* workspace, adjgen::Region region) {
  adjgen::regions::clear(reinterpret_cast<adjgen::i64*>(workspace + region.offset), region);
}

ADJGEN_GLOBAL(merge_region, char* workspace, adjgen::Region region) {
  adjgen::regions::merge(reinterpret_cast<adjgen::i64*>(workspace + region.offset), region);
}
