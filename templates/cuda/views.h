// Workers, their tasks, and the views that they take of arguments and buffers.
#pragma once

#include "common/zero.h"

namespace adjgen {

enum class Access {
  constant,   // an input
  ordinary,   // a result, a buffer or a table
  summed,     // stores add
  unwanted,   // never touched, and reads as 0
  absent,     // never touched, and reads as Zero
};

// In a `repeated` view all lanes share one item.
template <class E, Access a, bool r = false>
struct View {
  using Element = E;
  static constexpr Access access = a;
  static constexpr bool repeated = r;
  static constexpr bool is_live = a != Access::unwanted && a != Access::absent;

  Element* data;
  i64 step = 0;
  i64 axis_step = 0;
};

// `by_item` says that lanes run along the batch.
template <bool by_item, class Element, bool repeated>
ADJGEN_INLINE auto view_at(const Input<Element, repeated>& array, i64 offset, i64) {
  using Result = View<Element, Access::constant, by_item && repeated>;
  return Result{static_cast<Element*>(array.data) + offset, array.step, array.axis_step};
}

template <bool by_item, class Element>
ADJGEN_INLINE auto view_at(const Output<Element>& array, i64 offset, i64) {
  return View<Element, Access::ordinary>{static_cast<Element*>(array.data) + offset, array.step, array.axis_step};
}

template <bool by_item, bool repeated>
ADJGEN_INLINE auto view_at(const Summed<repeated>& array, i64 offset, i64 worker) {
  using Result = View<double, Access::summed, by_item && repeated>;
  return Result{static_cast<double*>(array.data) + worker * array.worker_step + offset, array.step, array.axis_step};
}

template <bool by_item>
ADJGEN_INLINE auto view_at(const Absent&, i64, i64) { return View<real, Access::absent>{nullptr}; }

template <class Element, bool wanted, bool nonzero>
ADJGEN_INLINE auto view_of_copy(const Context& context, const Buffer<Element, wanted, nonzero>& buffer, i64 copy) {
  constexpr Access access = !nonzero ? Access::absent : wanted ? Access::ordinary : Access::unwanted;
  Element* const first = reinterpret_cast<Element*>(context.workspace + buffer.offset);
  return View<Element, access>{first + copy * buffer.worker_step};
}

template <class Element>
ADJGEN_INLINE auto view(const Element* table) { return View<Element, Access::ordinary>{const_cast<Element*>(table)}; }

struct Worker {
  Launch launch;
  i64 index;

  template <class Array>
  ADJGEN_INLINE auto whole(const Array& array) const { return view_at<false>(array, 0, index); }

  template <class Temporary>
  ADJGEN_INLINE auto own(const Context& context, const Temporary& buffer) const {
    return view_of_copy(context, buffer, index);
  }

  template <class Temporary>
  ADJGEN_INLINE auto shared(const Context& context, const Temporary& buffer) const {
    return view_of_copy(context, buffer, 0);
  }
};

class Task {
 public:
  i64 begin, end;
  i64 outer = 0;

  ADJGEN_INLINE Task(const Worker& worker, i64 number) : worker(worker.index), rest(number) {
    begin = take(worker.launch.tiles) * worker.launch.tile;
    end = minimum(begin + worker.launch.tile, worker.launch.extent);
  }

  ADJGEN_INLINE i64 take(i64 extent) {
    const i64 number = rest;
    // Division is slow, and most calls have fewer axes than the kernel allows for.
    rest = number < extent ? 0 : number / extent;
    return number - rest * extent;
  }

  ADJGEN_INLINE void locate(const Context& context) {
    outer = rest;
    position[2] = take(context.outer[2]);
    position[1] = take(context.outer[1]);
    position[0] = rest;
  }

  template <class Array>
  ADJGEN_INLINE auto rows(const Array& array) const { return view_at<false>(array, offset_in(array), worker); }

  template <class Array>
  ADJGEN_INLINE auto items(const Array& array) const { return view_at<true>(array, offset_in(array), worker); }

 private:
  static_assert(outer_axes == 3);

  ADJGEN_INLINE i64 offset_in(const Strides& array) const {
    return position[0] * array.outer[0] + position[1] * array.outer[1] + position[2] * array.outer[2];
  }

  i64 worker, rest;
  i64 position[outer_axes] = {};
};

}  // namespace adjgen
