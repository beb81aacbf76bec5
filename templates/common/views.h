// Workers, their tasks, and the views through which they reach arrays.
#pragma once

#include "common/basics.h"
#include "common/zero.h"

namespace adjgen {

// In a `repeated` view all lanes share one item. In a `summed` one, stores add.
template <class Element, bool repeated = false, bool summed = false>
struct View {
  Element* data;
  i64 step;
  i64 axis_step;
};

// Nothing writes these elements while a kernel runs.
template <class Element, bool repeated>
struct InputView : View<Element, repeated> {};

// Nothing is stored here, and every element reads as `Value{}`.
template <class Value>
struct EmptyView {
  static constexpr i64 step = 0, axis_step = 0;
};

template <class Element>
ADJGEN_INLINE View<Element> view(const Element* table) { return {const_cast<Element*>(table), 0, 0}; }

struct Worker {
  i64 number;
  Launch launch;

  // A view that begins `offset` elements into the argument.
  template <bool heed_repeated, class Element, bool repeated>
  ADJGEN_INLINE InputView<Element, heed_repeated && repeated> at(const Input<Element, repeated>& input,
                                                                 i64 offset) const {
    return {{static_cast<Element*>(input.data) + offset, input.step, input.axis_step}};
  }

  template <bool heed_repeated, class Element>
  ADJGEN_INLINE View<Element> at(const Output<Element>& output, i64 offset) const {
    return {static_cast<Element*>(output.data) + offset, output.step, output.axis_step};
  }

  template <bool heed_repeated, bool repeated>
  ADJGEN_INLINE View<double, heed_repeated && repeated, true> at(const Summed<repeated>& sum,
                                                                 i64 offset) const {
    return {static_cast<double*>(sum.data) + number * sum.worker_step + offset, sum.step, sum.axis_step};
  }

  template <bool heed_repeated>
  ADJGEN_INLINE EmptyView<Zero> at(const Absent&, i64) const { return {}; }

  template <class Argument>
  ADJGEN_INLINE auto whole(const Argument& argument) const { return at<false>(argument, 0); }

  template <class Temporary>
  ADJGEN_INLINE auto own(const Context& context, const Temporary& buffer) const {
    return copy(context, buffer, number);
  }

  template <class Temporary>
  ADJGEN_INLINE auto shared(const Context& context, const Temporary& buffer) const {
    return copy(context, buffer, 0);
  }

 private:
  template <class Element, bool wanted, bool nonzero>
  static ADJGEN_INLINE auto copy(const Context& context, const Buffer<Element, wanted, nonzero>& buffer,
                                 i64 which) {
    if constexpr (!nonzero) {
      return EmptyView<Zero>{};
    } else if constexpr (!wanted) {
      return EmptyView<Either<same<Element, i64>, i64, real>>{};
    } else {
      Element* const first = reinterpret_cast<Element*>(context.workspace + buffer.offset);
      return View<Element>{first + which * buffer.worker_step, 0, 0};
    }
  }
};

struct Task {
  Worker worker;
  i64 begin, end;
  i64 rest;  // numbers the block indices not yet taken
  i64 outer;
  i64 position[outer_axes];

  // Most extents are 1 or the outermost, and then no division is needed.
  ADJGEN_INLINE i64 take(i64 extent) {
    if (extent == 1) return 0;
    const i64 quotient = rest < extent ? 0 : i64(u64(rest) / u64(extent));
    const i64 index = rest - quotient * extent;
    rest = quotient;
    return index;
  }

  ADJGEN_INLINE void locate(const Context& context) {
    static_assert(outer_axes == 3);
    outer = rest;
    position[2] = take(context.outer[2]);
    position[1] = take(context.outer[1]);
    position[0] = rest;
  }

  template <class Argument>
  ADJGEN_INLINE auto rows(const Argument& argument) const {
    return worker.at<false>(argument, offset_in(argument));
  }

  template <class Argument>
  ADJGEN_INLINE auto items(const Argument& argument) const {
    return worker.at<true>(argument, offset_in(argument));
  }

 private:
  ADJGEN_INLINE i64 offset_in(const Strides& strides) const {
    return position[0] * strides.outer[0] + position[1] * strides.outer[1] + position[2] * strides.outer[2];
  }
};

}  // namespace adjgen
