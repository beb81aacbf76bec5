// Runs a grid one block after another, with a fiber for each thread.
//
// The order is as unkind as CUDA allows. A warp runs alone until it reaches a block barrier, and a thread
// until it needs its warp. Blocks, warps and threads take their turns in an order that keeps changing.
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "fibers.h"

FiberPosition fiber_position;

namespace {

constexpr int warp_size = 32, most_threads = 256;
constexpr size_t stack_bytes = (1 << 20) + 320;  // the odd part spreads the stacks over the cache

enum class Stop { warp_barrier, block_barrier, end };
using Start = void (*)(const FiberArgument*);

Start start;
FiberArgument arguments[2];
const char* failure;
std::minstd_rand randomness;
long long given[warp_size], exchanged[warp_size];

// ---- Switching stacks, without the system call that swapcontext makes ----

#ifdef __x86_64__
// This returns as often as it is called, so the processor still predicts returns: several times quicker.
using Saved = void*;
__attribute__((naked, noipa)) void switch_to(Saved&, Saved&) {
  asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
      "mov %rsp, (%rdi); mov (%rsi), %rsp;"
      "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}

void switch_to_new(Saved& from, char* stack, void (*entry)()) {
  void** const return_address = reinterpret_cast<void**>(stack + stack_bytes) - 2;
  *return_address = reinterpret_cast<void*>(entry);
  Saved to = return_address - 6;  // below the registers that `switch_to` pops
  switch_to(from, to);
}
#else
using Saved = jmp_buf;
void switch_to(Saved& from, Saved& to) {
  if (!_setjmp(from)) _longjmp(to, 1);
}

void switch_to_new(Saved& from, char* stack, void (*entry)()) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stack;
  context.uc_stack.ss_size = stack_bytes;
  makecontext(&context, entry, 0);
  if (!_setjmp(from)) setcontext(&context);
}
#endif

Saved scheduler, fibers[most_threads];

// ---- Taking turns ----

// A round over the threads of a warp or the warps of a block, which must all stop for the same reason.
struct Round {
  int first, count, mask = 0, turn = 0;  // the count is a power of two
  Stop stop = Stop::end;

  int begin() {
    turn = 0;
    return first + (mask = randomness() % count);
  }

  // Whose turn is next, or -1 after the last.
  int next(Stop reason) {
    if (turn > 0 && reason != stop) fiber_fail("threads disagree about a barrier or shuffle");
    stop = reason;
    return ++turn < count ? first + (turn ^ mask) : -1;
  }
} threads_round, warps_round;

int first_thread_of(int warp) {
  threads_round = {warp * warp_size, warp_size};
  return threads_round.begin();
}

// The thread to run after the current one stops, or -1 when the block has ended.
int next_thread(Stop stop) {
  if (const int thread = threads_round.next(stop); thread >= 0) return thread;
  if (stop == Stop::warp_barrier) {
    std::copy_n(given, warp_size, exchanged);
    return threads_round.begin();
  }
  if (const int warp = warps_round.next(stop); warp >= 0) return first_thread_of(warp);
  return stop == Stop::end ? -1 : first_thread_of(warps_round.begin());
}

void pause(Stop stop) {
  Saved& own = fibers[fiber_position.thread];
  const int next = fiber_position.thread = next_thread(stop);
  switch_to(own, next < 0 ? scheduler : fibers[next]);
}

// ---- Starting ----

bool are_fibers_ready;

void run_kernels_forever() {
  switch_to(fibers[fiber_position.thread], scheduler);
  for (;;) {
    start(arguments);
    pause(Stop::end);
  }
}

// Gives each thread a fiber that waits at the top of its loop. Any earlier fibers are abandoned.
void create_fibers() {
  static char* const stacks = static_cast<char*>(
      mmap(nullptr, most_threads * stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (int thread = 0; thread < most_threads; ++thread) {
    fiber_position.thread = thread;
    switch_to_new(scheduler, stacks + thread * stack_bytes, run_kernels_forever);
  }
  are_fibers_ready = true;
}

}  // namespace

void fiber_block_barrier() { pause(Stop::block_barrier); }

const long long* fiber_exchange(long long word) {
  given[fiber_position.thread % warp_size] = word;
  pause(Stop::warp_barrier);
  return exchanged;
}

unsigned fiber_find(long long word, long long wanted) {
  const long long* words = fiber_exchange(word);
  unsigned bits = 0;
  for (int thread = 0; thread < warp_size; ++thread) bits |= unsigned(words[thread] == wanted) << thread;
  return bits;
}

int fiber_count_bits(unsigned bits) { return __builtin_popcount(bits); }
float fiber_half_to_float(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
unsigned short fiber_float_to_half(float value) {
  return __builtin_bit_cast(unsigned short, _Float16(value));
}

void fiber_fail(const char* message) {
  failure = message;
  are_fibers_ready = false;
  Saved abandoned;
  switch_to(abandoned, scheduler);
  std::abort();
}

// Returns what went wrong, or null.
extern "C" __attribute__((visibility("default"))) const char* run_grid(
    Start kernel, int blocks, int threads,
    const char* first, int first_size, const char* second, int second_size) {
  if (blocks < 1 || threads < warp_size || threads > most_threads || (threads & (threads - 1)))
    return "the grid is empty, or the block size is not a power of two from 32 to 256";
  start = kernel;
  arguments[0] = {first, first_size};
  arguments[1] = {second, second_size};
  failure = nullptr;
  if (!are_fibers_ready) create_fibers();

  std::vector<int> order(blocks);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), randomness);
  for (const int block : order) {
    warps_round = {0, threads / warp_size};
    fiber_position = {first_thread_of(warps_round.begin()), threads, block, blocks};
    switch_to(scheduler, fibers[fiber_position.thread]);
    if (failure) break;
  }
  return failure;
}
