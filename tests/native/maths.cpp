// Usage: maths FUNCTION < operands > results
// Reads pairs of reals. Writes, for each, the function's result on varying operands and then on uniform ones.
#include "cpu/target.h"

#include <cstdio>
#include <cstring>

namespace adjgen {

constexpr i64 capacity = 1 << 22;
static real operands[2 * capacity], results[2 * capacity];

template <class Function>
void tabulate(i64 count, Function function) {
  each_lane<false>(0, count, [&](Lane item) ADJGEN_BODY {
    const auto pair = load_row<2>(view(operands), 0, item);
    store(view(results), item, function(pair[0], pair[1]));
  });
  each(0, count, [&](i64 item) ADJGEN_BODY {
    results[count + item] = function(operands[2 * item], operands[2 * item + 1]);
  });
}

#define CASE(name, ...)           \
  if (!std::strcmp(wanted, name)) \
    return tabulate(count, [](auto a, auto b) ADJGEN_BODY { return __VA_ARGS__; }), true;
#define UNARY(function) CASE(#function, function(a))
#define BINARY(function) CASE(#function, function(a, b))

bool run(const char* wanted, i64 count) {
  UNARY(abs) UNARY(sign) UNARY(floor) UNARY(ceil) UNARY(round) BINARY(maximum) BINARY(minimum)
  UNARY(sqrt) UNARY(rsqrt) UNARY(cbrt) BINARY(hypot) BINARY(pow)
  UNARY(exp) UNARY(expm1) UNARY(log) UNARY(log1p) UNARY(log2) UNARY(log10)
  UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) BINARY(atan2)
  UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh) UNARY(erf) UNARY(erfc)
  UNARY(sigmoid) UNARY(softplus) UNARY(sigmoid_slope) UNARY(tanh_slope)
  CASE("j0", bessel<0, 0>(a)[0])
  CASE("j1", bessel<1, 1>(a)[0])
  CASE("j2", bessel<0, 4>(a)[2])
  CASE("j6", bessel<6, 6>(a)[0])
  CASE("j8", bessel<4, 8>(a)[4])
  CASE("j40", bessel<38, 40>(a)[2])
  CASE("j-1_of_square", bessel_of_square<-1, 1>(a)[0])
  CASE("j2_of_square", bessel_of_square<-1, 2>(a)[3])
  return false;
}

}  // namespace adjgen

int main(int, char** arguments) {
  using namespace adjgen;
  const i64 count = std::fread(operands, 2 * sizeof(real), capacity, stdin);
  if (!run(arguments[1], count)) return 1;
  std::fwrite(results, 2 * sizeof(real), count, stdout);
}
