// Scatters into a target too large for each worker to copy. Each worker owns a share of the one copy, and
// posts what belongs to the others. All stop to read their letters once they have made so many updates,
// so the order of the updates depends only on the data and the number of workers.
#pragma once

#include "cpu/loops.h"

namespace adjgen {

struct Letter {
  void (*open)(Letter*);
  Letter* next;
};

template <class Update>
struct LetterWith : Letter {
  Update update;
};

// A worker's part of the exchange. After it come the newest letter to each worker, the newest that
// concerns two of them, and the letters.
struct Outbox {
  char* free;
  char* limit;
  i64 is_finished;

  static constexpr i64 longest_letter = 1024;

  static ADJGEN_INLINE Outbox& of(char* workspace, const Launch& launch, i64 number) {
    return *reinterpret_cast<Outbox*>(workspace + launch.outboxes + number * launch.outbox_bytes);
  }

  ADJGEN_INLINE Letter*& newest(i64 addressee) { return reinterpret_cast<Letter**>(this + 1)[addressee]; }

  void empty(const Launch& launch) {
    for (i64 addressee = 0; addressee <= launch.workers; ++addressee) newest(addressee) = nullptr;
    free = reinterpret_cast<char*>(&newest(launch.workers + 1));
    limit = reinterpret_cast<char*>(this) + launch.outbox_bytes - longest_letter;
  }
};

// Every worker calls this equally often. Says whether all have finished.
ADJGEN_OUTLINED bool exchange(char* workspace, const Worker worker) {
  const Launch& launch = worker.launch;
  bool all_finished = true;
  const i64 addressees[] = {worker.number, worker.number == 0 ? launch.workers : -1};
  for (const i64 addressee : addressees) {
#pragma omp barrier
    for (i64 sender = 0; sender < launch.workers && addressee >= 0; ++sender) {
      Outbox& outbox = Outbox::of(workspace, launch, sender);
      for (Letter* letter = outbox.newest(addressee); letter; letter = letter->next) letter->open(letter);
      all_finished &= outbox.is_finished;
    }
  }
#pragma omp barrier
  Outbox::of(workspace, launch, worker.number).empty(launch);
  return all_finished;
}

template <class Kernel>
ADJGEN_INLINE void with_exchange(char* workspace, const Worker& worker, Kernel kernel) {
  Outbox& outbox = Outbox::of(workspace, worker.launch, worker.number);
  outbox.empty(worker.launch);
  outbox.is_finished = false;
  kernel();
  outbox.is_finished = true;
  while (!exchange(workspace, worker)) {}
}

template <class Element>
struct OwnedView : View<Element> {
  char* workspace;
  const Worker* worker;
  Outbox* outbox;
  i64 share, own_begin;
};

// Runs `update`, which touches `count` elements from `first`, now or at the next exchange.
template <class Element, class Update>
ADJGEN_INLINE void deliver(const OwnedView<Element>& view, i64 first, i64 count, Update update) {
  using Post = LetterWith<Update>;
  static_assert(sizeof(Post) + alignof(Post) <= Outbox::longest_letter);
  Outbox& outbox = *view.outbox;
  const auto letter = reinterpret_cast<Post*>((u64(outbox.free) + alignof(Post) - 1) & -alignof(Post));
  outbox.free = reinterpret_cast<char*>(letter + 1);
  if (view.own_begin <= first && first + count <= view.own_begin + view.share) {
    update();
  } else {
    const i64 owner = u64(first) / u64(view.share);
    Letter*& newest = outbox.newest(first + count > (owner + 1) * view.share ? view.worker->launch.workers : owner);
    letter->open = [](Letter* opened) { static_cast<Post*>(opened)->update(); };
    letter->next = newest;
    __builtin_memcpy(static_cast<void*>(&letter->update), &update, sizeof update);
    newest = letter;
  }
  if (__builtin_expect(outbox.free > outbox.limit, false)) exchange(view.workspace, *view.worker);
}

template <class Element, class Update>
ADJGEN_INLINE void deliver(const View<Element>&, i64, i64, Update update) { update(); }

template <class Temporary>
ADJGEN_INLINE auto scatter_target(const Worker& worker, const Context& context, const Temporary& buffer) {
  const auto own = worker.own(context, buffer);
#ifdef ADJGEN_SHARED_SCATTERS
  if constexpr (Temporary::present) {
    // A whole number of cache lines, and of rows of up to four columns.
    const i64 share = (buffer.elements / worker.launch.workers / 24 + 1) * 24;
    Outbox* const outbox = &Outbox::of(context.workspace, worker.launch, worker.number);
    return OwnedView<typename Temporary::Number>{own, context.workspace, &worker, outbox, share, share * worker.number};
  } else
#endif
    return own;
}

}  // namespace adjgen
