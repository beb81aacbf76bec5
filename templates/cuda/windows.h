// One long row per lane, for a serial loop that walks along the rows. Each thread reads its own in place:
// the cache keeps a sector until the thread has used all of it.
#pragma once

#include "cuda/memory.h"

namespace adjgen {

template <class AnyView>
struct Window {
  AnyView view;
  i64 offset;
  bool is_active;
};

template <int columns, class AnyView>
ADJGEN_INLINE Window<AnyView> window(AnyView view, i64 offset, i64 step, Lane lane, i64, i64) {
  return {view, offset + i64(lane) * step, lane.active()};
}

template <class AnyView> ADJGEN_INLINE void fill(Window<AnyView>, int) {}
template <class AnyView> ADJGEN_INLINE void write_back(Window<AnyView>, int) {}

template <class AnyView>
ADJGEN_INLINE auto load(Window<AnyView> window, i64 column, bool valid = true) {
  return load(window.view, Ints(window.offset + column), window.is_active & valid);
}

template <class AnyView, class T>
ADJGEN_INLINE void store(Window<AnyView> window, i64 column, T value, bool valid = true) {
  store(window.view, Ints(window.offset + column), value, window.is_active & valid);
}

}  // namespace adjgen
