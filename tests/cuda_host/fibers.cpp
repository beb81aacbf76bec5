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
constexpr size_t stack_bytes = 1 << 20;

enum class Stop { warp_barrier, block_barrier, end };
using Start = void (*)(const FiberArgument*);

Start start;
FiberArgument arguments[2];
const char* failure;

// _longjmp switches stacks without the system call that swapcontext makes.
jmp_buf scheduler, fibers[most_threads];
bool is_paused[most_threads];
Stop last_stop;
long long given[warp_size], exchanged[warp_size];
std::minstd_rand randomness;

void pause(Stop stop) {
  last_stop = stop;
  is_paused[fiber_position.thread] = true;
  if (!_setjmp(fibers[fiber_position.thread])) _longjmp(scheduler, 1);
}

void run_kernels_forever() {
  for (;;) {
    start(arguments);
    pause(Stop::end);
  }
}

[[noreturn]] void begin_fiber(int thread) {
  static void* stacks[most_threads];
  static ucontext_t context;
  if (!stacks[thread])
    stacks[thread] = mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[thread];
  context.uc_stack.ss_size = stack_bytes;
  makecontext(&context, run_kernels_forever, 0);
  setcontext(&context);
  std::abort();
}

Stop run_thread(int thread) {
  fiber_position.thread = thread;
  if (_setjmp(scheduler)) return last_stop;
  if (is_paused[thread]) _longjmp(fibers[thread], 1);
  begin_fiber(thread);
}

// Runs `count` threads or warps from `first`, a power of two of them, which must all stop for one reason.
Stop run_each(Stop (*run)(int), int first, int count) {
  const int mask = randomness() % count;
  const Stop stop = run(first + mask);
  for (int turn = 1; turn < count && !failure; ++turn)
    if (run(first + (turn ^ mask)) != stop && !failure)
      failure = "threads disagree about a barrier or shuffle";
  return failure ? Stop::end : stop;
}

Stop run_warp(int warp) {
  Stop stop;
  while ((stop = run_each(run_thread, warp * warp_size, warp_size)) == Stop::warp_barrier)
    std::copy_n(given, warp_size, exchanged);
  return stop;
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
  _longjmp(scheduler, 1);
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

  std::vector<int> order(blocks);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), randomness);
  for (const int block : order) {
    fiber_position = {0, threads, block, blocks};
    while (run_each(run_warp, 0, threads / warp_size) != Stop::end) {}
    if (failure) {
      std::fill_n(is_paused, most_threads, false);  // abandons the fibers that are still inside the kernel
      break;
    }
  }
  return failure;
}
