// The entry point: runs a pass's kernels, and clears and merges their partial buffers.
#pragma once

#include "cpu/exchange.h"
#include "cpu/memory.h"

#define ADJGEN_KERNEL ADJGEN_BODY

#define ADJGEN_ENTRY(...)                                                           \
  extern "C" __attribute__((visibility("default"))) void run(                       \
      const adjgen::Instance* pass, const adjgen::Step* steps, adjgen::i64 count) { \
    adjgen::run_steps<__VA_ARGS__>(*pass, steps, count);                            \
  }

#ifdef _OPENMP
extern "C" int omp_get_thread_num() noexcept;
extern "C" int omp_get_num_threads() noexcept;
#endif

namespace adjgen {

// Calls `work(number, workers)` on each thread of a team, which OpenMP may make smaller than asked.
template <class Work>
static void each_worker(i64 workers, Work work) {
#ifdef _OPENMP
  if (workers > 1) {
#pragma omp parallel num_threads(int(workers))
    work(omp_get_thread_num(), omp_get_num_threads());
    return;
  }
#endif
  work(0, 1);
}

// The kernel is inlined here, where the pass is a local that no store can change.
template <class Pass, auto kernel>
ADJGEN_OUTLINED __attribute__((flatten)) void run_kernel(const Pass& shared, const Worker& worker) {
  const Pass pass = shared;
  (pass.*kernel)(worker);
}

// ---- Regions ----
// Every pass compiles this code, so only sums of reals have a vector loop.

// Calls `function` with the reduction that `Region::combine` numbers.
template <class Function>
ADJGEN_INLINE auto with_combine(i64 combine, Function function) {
  switch (combine) {
    case 0: return function(Add{});
    case 1: return function(Multiply{});
    case 2: return function(Max{});
    default: return function(Min{});
  }
}

template <class Number>
ADJGEN_INLINE void clear(Number* first, i64 count, const Region& region) {
  const Number identity =
      with_combine(region.combine, [](auto combine) { return combine.template identity<Number>(); });
  for (i64 copy = 0; copy < region.copies; ++copy) {
    Number* const elements = first + copy * region.copy_step;
    if (identity == 0) __builtin_memset(elements, 0, count * sizeof(Number));
    else for (i64 index = 0; index < count; ++index) elements[index] = identity;
  }
}

template <class Number>
ADJGEN_INLINE void merge(Number* first, i64 count, const Region& region) {
  constexpr int size = part_size<Number>;
  const i64 vectorised = same<Number, double> && region.combine == 0 ? count - count % size : 0;
  for (i64 copy = 1; copy < region.copies; ++copy) {
    const Number* const other = first + copy * region.copy_step;
    for (i64 index = 0; index < vectorised; index += size) {
      native::write(first + index, native::read<size>(first + index) + native::read<size>(other + index));
    }
    for (i64 index = vectorised; index < count; ++index) {
      first[index] = with_combine(region.combine,
                                  [&](auto combine) { return combine.apply(first[index], other[index]); });
    }
  }
}

ADJGEN_OUTLINED void run_region(char* workspace, const Step& step, i64 number, i64 workers) {
  const Region& region = step.region;
  const i64 begin = share_begin(region.elements, number, workers);
  const i64 count = share_begin(region.elements, number + 1, workers) - begin;
  const auto run_on = [&](auto* elements) {
    if (step.entry == clear_entry) clear(elements + begin, count, region);
    else merge(elements + begin, count, region);
  };
  if (region.integer) run_on(reinterpret_cast<i64*>(workspace + region.offset));
  else run_on(reinterpret_cast<double*>(workspace + region.offset));
}

// A region takes all the workers of its kernel or only one, which keeps OpenMP's team at its size.
ADJGEN_INLINE i64 workers_for(const Step& step) {
  constexpr i64 worth_threading = 1 << 16;
  return step.entry >= 0 || step.region.elements * step.region.copies >= worth_threading ? step.launch.workers : 1;
}

template <auto... kernels, class Pass>
static void run_steps(const Pass& pass, const Step* steps, i64 count) {
  using Kernel = void (*)(const Pass&, const Worker&);
  static constexpr Kernel entries[] = {run_kernel<Pass, kernels>..., nullptr};
  for (const Step* step = steps; step < steps + count; ++step) {
    each_worker(workers_for(*step), [&](i64 number, i64 workers) {
      if (step->entry < 0) return run_region(pass.context.workspace, *step, number, workers);
      Worker worker = {number, step->launch};
      worker.launch.workers = workers;
      const auto kernel = [&] { entries[step->entry](pass, worker); };
#ifdef ADJGEN_SHARED_SCATTERS
      if (worker.launch.outbox_bytes) return with_exchange(pass.context.workspace, worker, kernel);
#endif
      kernel();
    });
  }
}

}  // namespace adjgen
