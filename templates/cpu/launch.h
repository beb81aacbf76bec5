// The entry point: runs a pass's kernels, and clears and merges their partial buffers.
#pragma once

#include "cpu/loops.h"
#include "cpu/memory.h"

// Kernels are inlined into `run_kernel`, where the pass is a local that no store can change.
#define ADJGEN_KERNEL ADJGEN_INLINE

#define ADJGEN_ENTRY(...)                                                                              \
  extern "C" __attribute__((visibility("default"))) void run(const adjgen::Instance* pass,             \
                                                             const adjgen::Step* steps, adjgen::i64 count) { \
    adjgen::run_steps<adjgen::Instance, ##__VA_ARGS__>(*pass, steps, count);                           \
  }

#ifdef _OPENMP
extern "C" int omp_get_thread_num() noexcept;
extern "C" int omp_get_num_threads() noexcept;
#endif

namespace adjgen {

// Calls `work(number)` for each worker. If OpenMP grants fewer threads, each takes several.
template <class Work>
static void each_worker(i64 workers, Work work) {
#ifdef _OPENMP
  if (workers > 1) {
#pragma omp parallel num_threads(int(workers))
    for (i64 number = omp_get_thread_num(); number < workers; number += omp_get_num_threads()) work(number);
    return;
  }
#endif
  for (i64 number = 0; number < workers; ++number) work(number);
}

template <class Pass, auto kernel>
static __attribute__((noinline)) void run_kernel(const Pass& shared, const Launch& launch, i64 number) {
  const Pass pass = shared;
  (pass.*kernel)(Worker{number, launch});
}

// ---- Regions ----
// Every pass carries this code, so it is kept small: plain loops over one register at a time.

constexpr i64 region_elements_per_worker = 1 << 15;

template <class Combine, class Number>
ADJGEN_INLINE void clear_or_merge(Number* first, const Region& region, bool clear, i64 number, i64 workers) {
  const i64 begin = share_begin(region.elements, number, workers), end = share_begin(region.elements, number + 1, workers);
  for (i64 copy = clear ? 0 : 1; copy < region.copies; ++copy) {
    Number* const other = first + copy * region.copy_step;
    i64 index = begin;
    if constexpr (same<Combine, Add> && same<Number, double>) {
      constexpr int size = part_size<double>;
      if (clear) __builtin_memset(other + begin, 0, (end - begin) * sizeof(Number)), index = end;
      for (; index + size <= end; index += size) {
        native::write(first + index, native::read<size>(first + index) + native::read<size>(other + index));
      }
    }
    for (; index < end; ++index) {
      if (clear) other[index] = Combine::template identity<Number>();
      else first[index] = Combine::apply(first[index], other[index]);
    }
  }
}

template <class Number>
ADJGEN_INLINE void clear_or_merge(char* workspace, const Region& region, bool clear, i64 number, i64 workers) {
  Number* const first = reinterpret_cast<Number*>(workspace + region.offset);
  switch (region.combine) {
    case 0: return clear_or_merge<Add>(first, region, clear, number, workers);
    case 1: return clear_or_merge<Multiply>(first, region, clear, number, workers);
    case 2: return clear_or_merge<Max>(first, region, clear, number, workers);
    default: return clear_or_merge<Min>(first, region, clear, number, workers);
  }
}

static __attribute__((noinline, unused)) void run_region(char* workspace, const Step& step, i64 number, i64 workers) {
  const bool clear = step.entry == clear_entry;
  if (step.region.integer) clear_or_merge<i64>(workspace, step.region, clear, number, workers);
  else clear_or_merge<double>(workspace, step.region, clear, number, workers);
}

// There is a copy for each worker of the kernel, so that many threads are allowed. Using all of them or
// only one keeps OpenMP from resizing its team.
ADJGEN_INLINE i64 workers_for(const Region& region) {
  return region.elements >= region_elements_per_worker ? maximum(region.copies, 1) : 1;
}

template <class Pass, auto... kernels>
static void run_steps(const Pass& pass, const Step* steps, i64 count) {
  using Kernel = void (*)(const Pass&, const Launch&, i64);
  static constexpr Kernel entries[] = {run_kernel<Pass, kernels>..., nullptr};
  for (const Step* step = steps; step < steps + count; ++step) {
    const bool is_kernel = step->entry >= 0;
    const i64 workers = is_kernel ? step->launch.workers : workers_for(step->region);
    each_worker(workers, [&](i64 number) {
      if (is_kernel) entries[step->entry](pass, step->launch, number);
      else run_region(pass.context.workspace, *step, number, workers);
    });
  }
}

}  // namespace adjgen
