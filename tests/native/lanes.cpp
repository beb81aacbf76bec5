// Checks the CPU target's memory accesses, integers, reductions and launcher against plain loops.
// Prints each check that fails. Arrays end at an inaccessible page, so overrunning one crashes.
#include "cpu/target.h"

#include <cstdio>
#include <initializer_list>
#include <sys/mman.h>

namespace adjgen {

static int failures;

[[gnu::noinline]] void check(bool holds, int line) {
  if (!holds && ++failures < 20) std::printf("lanes.cpp:%d failed\n", line);
}
#define CHECK(...) check(__VA_ARGS__, __LINE__)

constexpr i64 longest = 2 * lanes + 3;

template <class Element, int which>
[[gnu::noinline]] View<Element> guarded(i64 size) {
  constexpr i64 room = 1 << 20, guard = 1 << 16;
  static char* const start =
      (char*)mmap(nullptr, room + guard, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(start + room, guard, PROT_NONE);
  const View<Element> array{reinterpret_cast<Element*>(start + room) - size, 0, 0};
  for (i64 index = 0; index < size; ++index)
    store(array, index, ValueOf<Element>(which == 0 ? index % 251 : 0));
  return array;
}

template <class Target, class Columns, int... k>
void store_columns(Target target, Lane item, const Columns& row, Sequence<k...>) {
  store_row(target, 1, item, row[k]...);
}

template <class Element, int K>
void check_rows() {
  for (i64 count = 0; count <= longest; ++count) {
    const auto source = guarded<Element, 0>(1 + count * K), target = guarded<Element, 1>(1 + count * K);
    each_lane<false>(0, count, [&](Lane item) {
      const auto row = load_row<K>(source, 1, item);
      for (int k = 0; k < K; ++k) {
        for (int lane = 0; lane < lanes; ++lane) {
          CHECK(row[k][lane] == (lane < item.count ? load(source, 1 + (item.index + lane) * K + k) : 0));
        }
      }
      store_columns(target, item, row, Count<K>{});
    });
    for (i64 index = 0; index <= count * K; ++index) CHECK(load(target, index) == load(source, index));
  }
}

template <class Element>
void check_accesses() {
  for (i64 count = 0; count <= longest; ++count) {
    const auto source = guarded<Element, 0>(count), target = guarded<Element, 1>(3 * count);
    each_lane(0, count, [&](Lane i) ADJGEN_BODY {
      store(target, i, load(source, i));
      store(target, i + count, load(source, i + 2, i + 2 < count), i != 1);
      store(target, 3 * count - 1 - i, load(source, 2 * i, i.active() & (2 * i < count)), i.active());
    });
    for (i64 i = 0; i < count; ++i) {
      CHECK(load(target, i) == load(source, i));
      CHECK(load(target, i + count) == load(source, i + 2, (i + 2 < count) & (i != 1)));
      CHECK(load(target, 3 * count - 1 - i) == load(source, 2 * i, 2 * i < count));
    }
  }
}

// Every finite value survives a round trip, and one halfway to the next rounds to the even neighbour.
template <class Half>
void check_rounding(int infinite) {
  for (int bits = 0; bits < infinite - 1; ++bits) {
    const real value = decode<Half>(bits), gap = decode<Half>(bits + 1) - value;
    CHECK(gap > 0 && encode<Half>(value) == bits && encode<Half>(-value) == (bits | 0x8000));
    CHECK(encode<Half>(value + gap / 2) == bits + bits % 2 &&
          encode<Half>(value + gap * real(0.75)) == bits + 1);
  }
  CHECK(decode<Half>(encode<Half>(1.5)) == 1.5 && decode<Half>(infinite) == infinity);
  CHECK(encode<Half>(3.4e38) == infinite && (encode<Half>(from_bits(~sign_bit)) & 0x7fff) > infinite);
}

void check_integers() {
  const i64 samples[] = {0,
                         1,
                         -1,
                         2,
                         -3,
                         7,
                         -8,
                         63,
                         64,
                         1000003,
                         -2147483649,
                         (1LL << 50) - 1,
                         -(1LL << 53) - 1,
                         greatest_integer - lanes,
                         least_integer};
  for (const i64 a : samples) {
    const Lane lane{a, 0, lanes};
    for (const i64 b : samples) {
      const Ints quotient = floor_divide(lane, b), rest = modulo(lane, b), left = shift_left(b, lane),
                 right = shift_right(b, lane);
      const Ints picked = select((lane < b) | (b == lane - 1), lane, maximum(abs(lane), 5));
      for (int i = 0; i < lanes; ++i) {
        const i64 x = a + i;
        CHECK(quotient[i] == floor_divide(x, b) && rest[i] == modulo(x, b));
        CHECK(left[i] == shift_left(b, x) && right[i] == shift_right(b, x));
        CHECK(a == least_integer || picked[i] == (x < b || b == x - 1 ? x : maximum(abs(x), 5)));
      }
    }
    for (int i = 0; i < lanes; ++i) {
      CHECK(to_real(lane)[i] == to_real(a + i) && to_real(Ints(lane))[i] == to_real(a + i));
      CHECK(to_integer(to_real(lane) * real(1.5))[i] == to_integer(to_real(a + i) * real(1.5)));
      CHECK(floor_divide(lane, 4)[i] * 4 + modulo(lane, 4)[i] == a + i);
    }
  }
  CHECK(floor_divide(-7, 2) == -4 && floor_divide(7, -3) == -3 && modulo(-7, 3) == 2 && modulo(7, 0) == 0);
  CHECK(to_integer(Reals(not_a_number))[0] == least_integer && to_integer(real(-2.5)) == -2);
}

void check_reductions() {
  for (const i64 count : {i64(1), longest, i64(1 << 25) + 1}) {
    Total<Add, real> sum;
    Total<Max, real> largest, poisoned;
    Total<Min, i64> winner;
    each_lane(0, count, [&](Lane i) ADJGEN_BODY {
      sum.add(real(2), i);
      if (count > longest) return;
      largest.add(to_real(i) - 1000, i);
      poisoned.add(select(i == count / 2, not_a_number, real(1)), i);
      winner.add(select(i >= count / 2, i, greatest_integer), i);
    }, sum, largest);
    CHECK(sum.value() == real(2 * count));
    CHECK(count > longest || (largest.value() == count - 1001 && poisoned.value() != poisoned.value() &&
                              winner.value() == count / 2));
  }
  Running<Add, Reals> sums;
  Running<Add, real, true, false> absent;
  each_reversed(
      0, 1000, [&](i64 step) { sums.add(step == 999 ? real(1 << 24) : real(step < 900)); }, sums, absent);
  CHECK(sums.value()[lanes - 1] == (1 << 24) + 900);
  static_assert(same<decltype(fma(absent.value(), sums.value(), select(Mask(), Zero{}, Zero{}))), Zero>);
}

// The mixes of operands that generated code relies on. These only have to compile, to the right type.
template <class Expected, class... T> void expect(T...) { static_assert((same<T, Expected> && ...)); }

inline void check_types(bool c, i64 n, real r, Mask mask, Ints ints, Reals reals, Lane lane, View<real> x) {
  const Zero zero;
  expect<real>(select(c & c, zero, r), fma(r, r, zero), zero - r, maximum(r, r), pow(r, r),
               or_default(zero, r));
  expect<i64>(select(c, 1, 0), maximum(n, 0), abs(n), wrapping_multiply(2, 3), shift_left(1, n),
              modulo(n, 3));
  expect<Reals>(select(c, r, reals), select(mask, zero, r), fma(r, reals, r), r / reals, minimum(r, reals));
  expect<Reals>(pow(r, reals), atan2(reals, r), hypot(r, reals), load(x, n, mask), load(x, lane, c & c));
  expect<Mask>(select(mask, mask, c), select(mask, c & c, c), select(c, c, mask), c & mask, mask | (c & c));
  expect<Mask>(lane < lane, lane == ints, 0 <= lane, r < reals);
  expect<Ints>(select(mask, lane, n), select(mask, 1, 0), lane + lane, n - lane, -lane, lane & 3, n ^ ints);
  expect<Ints>(minimum(lane, 3), wrapping_multiply(lane, n), floor_divide(n, lane),
               Running<Max, Ints>().value());
  expect<Lane>(n + lane - 1, lane.slot());
  expect<Zero>(across<Add>(zero, lane), zero / reals, load_row<3>(EmptyView<Zero>{}, n, lane)[1] * r);
}

// y[b] = x[b] * scale, where scale is broadcast; its "gradient" is the sum of x. Counts x modulo 3 as well.
struct Instance {
  Context context;
  Input<real> x;
  Input<real, true> scale;
  Output<real> y;
  Summed<true> sum;
  Buffer<double> counts;

  ADJGEN_KERNEL void kernel_0(const Worker worker) const {
    each_task(worker, [&](Task task) ADJGEN_BODY {
      task.locate(context);
      each_lane(task.begin, task.end, [&](const Lane b) ADJGEN_BODY {
        const auto x = load(task.items(this->x), b);
        store(task.items(y), b, x * load(task.items(scale), b));
        store_row(task.items(sum), 0, b, x, Zero{});
        scatter<Add>(worker.own(context, counts), modulo(to_integer(x), 3), real(1), b.active());
      });
    });
  }
};

}  // namespace adjgen

ADJGEN_ENTRY(&adjgen::Instance::kernel_0)

namespace adjgen {

void check_launch(i64 workers) {
  constexpr i64 rows = 2, columns = 99, size = rows * columns, slots = 8;
  const auto x = guarded<real, 0>(size), y = guarded<real, 1>(size);
  real scale[] = {2, 3};
  double workspace[8 * slots];
  for (double& slot : workspace) slot = 7;
  const Instance pass{{(char*)workspace, nullptr, {1, 1, rows}, columns},
                      {{x.data, {0, 0, columns}, 1, 0, 0}},
                      {{scale, {0, 0, 1}, 0, 0, 0}},
                      {{y.data, {0, 0, columns}, 1, 0, 0}},
                      {{workspace, {}, 0, 0, slots}},
                      {2 * sizeof(double), slots}};
  const Region region{0, 5, workers, slots, 0, 0};
  const Step steps[] = {
      {clear_entry, {}, region}, {0, {workers, 2 * rows, 2, 64, columns}, {}}, {merge_entry, {}, region}};
  run(&pass, steps, 3);
  for (i64 index = 0; index < size; ++index) CHECK(y.data[index] == index * scale[index / columns]);
  CHECK(workspace[0] == size * (size - 1) / 2 && workspace[1] == 0 && workspace[4] == size / 3 &&
        workspace[5] == 7);
}

}  // namespace adjgen

int main() {
  using namespace adjgen;
  check_rows<real, 2>(), check_rows<real, 3>(), check_rows<real, 7>(), check_rows<real, 18>();
  check_rows<f16, 4>(), check_rows<i32, 2>();
  check_accesses<f32>(), check_accesses<f64>(), check_accesses<f16>(), check_accesses<bf16>();
  check_accesses<i32>(), check_accesses<i64>(), check_accesses<b8>();
  check_rounding<f16>(0x7c00), check_rounding<bf16>(0x7f80);
  check_integers();
  check_reductions();
  check_launch(1), check_launch(3), check_launch(6);
  return failures != 0;
}
