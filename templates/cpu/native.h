// One SIMD register. This is the only file that knows instruction sets, and it falls back on plain C++.
#pragma once

#include "cpu/prelude.h"

// Tests set this to run the widest layout on a machine without it.
#ifndef ADJGEN_REGISTER_BYTES
#if defined(__AVX512DQ__)
#define ADJGEN_REGISTER_BYTES 64
#elif defined(__AVX2__)
#define ADJGEN_REGISTER_BYTES 32
#else
#define ADJGEN_REGISTER_BYTES 16
#endif
#endif

// ADJGEN_X86 is the width for which x86 builtins are used, or 0.
#if ADJGEN_REGISTER_BYTES == 64 && defined(__AVX512DQ__)
#define ADJGEN_X86 512
#elif ADJGEN_REGISTER_BYTES == 32 && defined(__AVX2__)
#define ADJGEN_X86 256
#elif ADJGEN_REGISTER_BYTES == 16 && defined(__SSE2__)
#define ADJGEN_X86 128
#else
#define ADJGEN_X86 0
#endif

// Clang does well with the portable forms, and renames its builtins from version to version.
#if defined(__clang__)
#define ADJGEN_GCC_X86 0
#else
#define ADJGEN_GCC_X86 ADJGEN_X86
#if defined(__aarch64__) && ADJGEN_REGISTER_BYTES == 16
#define ADJGEN_GCC_NEON
#endif
#endif

#ifdef __has_builtin
#define ADJGEN_HAS(builtin) __has_builtin(builtin)
#else
#define ADJGEN_HAS(builtin) 0
#endif

// Returns what the builtin for the precision of `Register` gives.
#define ADJGEN_RETURN_EITHER(for_float, for_double, ...)                                     \
  if constexpr (sizeof(ElementOf<Register>) == 4) return __builtin_##for_float(__VA_ARGS__); \
  else return __builtin_##for_double(__VA_ARGS__)

namespace adjgen {
namespace native {

constexpr int register_bytes = ADJGEN_REGISTER_BYTES;
constexpr int current_rounding = 4;  // an operand of AVX-512 builtins

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__FP_FAST_FMA) || ADJGEN_X86 == 512
constexpr bool has_fma = true;
#else
constexpr bool has_fma = false;
#endif

template <class Element, int size>
struct VectorOf { typedef Element type __attribute__((vector_size(sizeof(Element) * size))); };
template <class Element, int size> using Vector = typename VectorOf<Element, size>::type;

template <class T> T by_value(T);
template <class Register> using ElementOf = decltype(by_value(Register{}[0]));
template <class Register> constexpr int size_of = sizeof(Register) / sizeof(ElementOf<Register>);
template <class Register> using HalfOf = Vector<ElementOf<Register>, size_of<Register> / 2>;

// ---- Rearranging ----

template <class Register, class Function, int... index>
ADJGEN_INLINE Register generate(Function function, Sequence<index...>) {
  return Register{function(index)...};
}

template <class Register, class Function>
ADJGEN_INLINE Register generate(Function function) {
  return generate<Register>(function, Count<size_of<Register>>{});
}

// Indices count through `a` and then `b`.
template <int... index, class Register>
ADJGEN_INLINE auto shuffle(Register a, Register b) {
#if ADJGEN_HAS(__builtin_shufflevector)
  return __builtin_shufflevector(a, b, index...);
#else
  constexpr int size = size_of<Register>;
  if constexpr (sizeof...(index) == size) return __builtin_shuffle(a, b, decltype(a < b){index...});
  else return Vector<ElementOf<Register>, sizeof...(index)>{(index < size ? a : b)[index % size]...};
#endif
}

template <class Half, int... index>
ADJGEN_INLINE auto join(Half low, Half high, Sequence<index...>) { return shuffle<index...>(low, high); }

template <class Half>
ADJGEN_INLINE auto join(Half low, Half high) { return join(low, high, Count<2 * size_of<Half>>{}); }

template <int which, class Register, int... index>
ADJGEN_INLINE HalfOf<Register> half(Register whole, Sequence<index...>) {
  return shuffle<(which * sizeof...(index) + index)...>(whole, whole);
}

template <int which, class Register>
ADJGEN_INLINE HalfOf<Register> half(Register whole) {
  return half<which>(whole, Count<size_of<Register> / 2>{});
}

template <int distance, class Register, int... index>
ADJGEN_INLINE Register slide(Register a, Register b, Sequence<index...>) { return shuffle<(index + distance)...>(a, b); }

// A register's worth of `a` and then `b`, from element `distance` on.
template <int distance, class Register>
ADJGEN_INLINE Register slide(Register a, Register b) { return slide<distance>(a, b, Count<size_of<Register>>{}); }

// ---- Converting ----

// GCC before version 13 widens in pieces unless it is told the instruction.
template <class To, class From>
ADJGEN_INLINE To convert(From from) {
  using Source [[maybe_unused]] = ElementOf<From>;
  if constexpr (sizeof(To) == register_bytes && sizeof(To) == 2 * sizeof(From)) {
#if ADJGEN_GCC_X86 == 512
    if constexpr (same<Source, float>)
      return __builtin_ia32_cvtps2pd512_mask(from, To{}, -1, current_rounding);
    if constexpr (same<Source, i32> && same<ElementOf<To>, i64>)
      return __builtin_ia32_pmovsxdq512_mask(from, To{}, -1);
#elif ADJGEN_GCC_X86 == 256
    if constexpr (same<Source, float>) return __builtin_ia32_cvtps2pd256(from);
    if constexpr (same<Source, i32> && same<ElementOf<To>, i64>) return __builtin_ia32_pmovsxdq256(from);
    if constexpr (same<Source, u16>) return To(__builtin_ia32_pmovzxwd256(Vector<short, 8>(from)));
#endif
  }
  return __builtin_convertvector(from, To);
}

// Converts two registers into one of elements half as wide.
template <class To, class From, int... index>
ADJGEN_INLINE To narrow(From low, From high, Sequence<index...>) {
  if constexpr (same<ElementOf<From>, double>) {
    return join(convert<HalfOf<To>>(low), convert<HalfOf<To>>(high));
  } else {
    using Floats = Vector<float, size_of<To>>;  // which have the better shuffles
    return To(shuffle<(2 * index + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))...>(Floats(low), Floats(high)));
  }
}

// ---- Arithmetic on a full register of `real` ----

ADJGEN_INLINE float scalar_fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
ADJGEN_INLINE double scalar_fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
ADJGEN_INLINE float scalar_sqrt(float x) { return __builtin_sqrtf(x); }
ADJGEN_INLINE double scalar_sqrt(double x) { return __builtin_sqrt(x); }

template <class Register>
ADJGEN_INLINE Register fma(Register a, Register b, Register c) {
  if constexpr (!has_fma) {
    return a * b + c;
  } else {
#if ADJGEN_GCC_X86 == 512
    ADJGEN_RETURN_EITHER(ia32_vfmaddps512_mask, ia32_vfmaddpd512_mask, a, b, c, -1, current_rounding);
#elif ADJGEN_GCC_X86 == 256 && defined(__FMA__)
    ADJGEN_RETURN_EITHER(ia32_vfmaddps256, ia32_vfmaddpd256, a, b, c);
#elif ADJGEN_GCC_X86 == 128 && defined(__FMA__)
    ADJGEN_RETURN_EITHER(ia32_vfmaddps, ia32_vfmaddpd, a, b, c);
#elif defined(ADJGEN_GCC_NEON)
    ADJGEN_RETURN_EITHER(aarch64_fmav4sf, aarch64_fmav2df, a, b, c);
#elif ADJGEN_HAS(__builtin_elementwise_fma)
    return __builtin_elementwise_fma(a, b, c);
#elif defined(__clang__)
#pragma clang fp contract(on)
    return a * b + c;
#else
    return generate<Register>([&](int index)
                                  ADJGEN_ALWAYS { return scalar_fma(a[index], b[index], c[index]); });
#endif
  }
}

template <class Register>
ADJGEN_INLINE Register sqrt(Register x) {
#if ADJGEN_GCC_X86 == 512
  ADJGEN_RETURN_EITHER(ia32_sqrtps512_mask, ia32_sqrtpd512_mask, x, x, -1, current_rounding);
#elif ADJGEN_GCC_X86 == 256
  ADJGEN_RETURN_EITHER(ia32_sqrtps256, ia32_sqrtpd256, x);
#elif ADJGEN_GCC_X86 == 128
  ADJGEN_RETURN_EITHER(ia32_sqrtps, ia32_sqrtpd, x);
#elif defined(ADJGEN_GCC_NEON)
  ADJGEN_RETURN_EITHER(aarch64_sqrtv4sf, aarch64_sqrtv2df, x);
#elif ADJGEN_HAS(__builtin_elementwise_sqrt)
  return __builtin_elementwise_sqrt(x);
#else
  return generate<Register>([&](int index) ADJGEN_ALWAYS { return scalar_sqrt(x[index]); });
#endif
}

// The values are x86's, with the inexact exception off.
enum Rounding { to_nearest_even = 8, downwards = 9, upwards = 10 };

template <Rounding rounding, class Register>
ADJGEN_INLINE Register round(Register x) {
#if ADJGEN_X86 == 512
  ADJGEN_RETURN_EITHER(ia32_rndscaleps_mask, ia32_rndscalepd_mask, x, rounding, x, -1, current_rounding);
#elif ADJGEN_X86 == 256
  ADJGEN_RETURN_EITHER(ia32_roundps256, ia32_roundpd256, x, rounding);
#else
  // From `whole` upwards there are only integers, so adding it rounds.
  constexpr ElementOf<Register> whole = sizeof(x[0]) == 4 ? 0x1p23 : 0x1p52;
  using Bits = decltype(x < x);
  const Bits sign = Bits(x) & Bits(-Register{});
  const Register size = Register(Bits(x) ^ sign);
  Register result = Register(Bits(size < whole ? size + whole - whole : size) | sign);
  if constexpr (rounding == downwards) result = result > x ? result - 1 : result;
  if constexpr (rounding == upwards) result = result < x ? result + 1 : result;
  return Register(Bits(result) | sign);
#endif
}

// These two give `b` if either operand is NaN. They also take integers.
template <class Register>
ADJGEN_INLINE Register larger(Register a, Register b) {
  if constexpr (same<ElementOf<Register>, real>) {
#if ADJGEN_GCC_X86 == 512
    ADJGEN_RETURN_EITHER(ia32_maxps512_mask, ia32_maxpd512_mask, a, b, a, -1, current_rounding);
#elif ADJGEN_GCC_X86 == 256
    ADJGEN_RETURN_EITHER(ia32_maxps256, ia32_maxpd256, a, b);
#endif
  }
  return a > b ? a : b;
}

template <class Register>
ADJGEN_INLINE Register smaller(Register a, Register b) {
  if constexpr (same<ElementOf<Register>, real>) {
#if ADJGEN_GCC_X86 == 512
    ADJGEN_RETURN_EITHER(ia32_minps512_mask, ia32_minpd512_mask, a, b, a, -1, current_rounding);
#elif ADJGEN_GCC_X86 == 256
    ADJGEN_RETURN_EITHER(ia32_minps256, ia32_minpd256, a, b);
#endif
  }
  return a < b ? a : b;
}

// ---- Masks: registers whose elements are 0 or -1 ----

// Bit i is element i.
template <class Register>
ADJGEN_INLINE u64 to_bits(Register mask) {
  using Floats [[maybe_unused]] = Vector<Either<sizeof(mask[0]) == 4, float, double>, size_of<Register>>;
#if ADJGEN_X86 == 512
  ADJGEN_RETURN_EITHER(ia32_cvtd2mask512, ia32_cvtq2mask512, mask);
#elif ADJGEN_X86 == 256
  ADJGEN_RETURN_EITHER(ia32_movmskps256, ia32_movmskpd256, Floats(mask));
#elif ADJGEN_X86 == 128
  ADJGEN_RETURN_EITHER(ia32_movmskps, ia32_movmskpd, Floats(mask));
#else
  u64 bits = 0;
  for (int index = 0; index < size_of<Register>; ++index) bits |= mask[index] & (1 << index);
  return bits;
#endif
}

template <class Register>
ADJGEN_INLINE bool any(Register mask) {
  if constexpr (ADJGEN_X86 != 0 && sizeof mask == register_bytes) {
    return to_bits(mask) != 0;
  } else if constexpr (sizeof mask > sizeof(u64)) {
    return any(half<0>(mask) | half<1>(mask));
  } else {
    return reinterpret<u64>(mask) != 0;
  }
}

template <class Register>
ADJGEN_INLINE bool all(Register mask) {
  if constexpr (ADJGEN_X86 != 0) return to_bits(mask) == (u64(1) << size_of<Register>) - 1;
  else return !any(~mask);
}

// ---- Memory ----

// Unlike memcpy, this keeps the element's type, so a store is known not to change a pointer or a size.
template <class Element, int size>
struct Unaligned { typedef Element type __attribute__((vector_size(sizeof(Element) * size), aligned(1))); };

template <int size, class Element>
ADJGEN_INLINE Vector<Element, size> read(const Element* source) {
  return *reinterpret_cast<const typename Unaligned<Element, size>::type*>(source);
}

template <class Element, class Register>
ADJGEN_INLINE void write(Element* target, Register values) {
  *reinterpret_cast<typename Unaligned<Element, size_of<Register>>::type*>(target) = values;
}

template <class Register>
constexpr bool has_masked_access =
    ADJGEN_X86 >= 256 && sizeof(Register) == register_bytes && sizeof(ElementOf<Register>) >= 4;

// These two exist where `has_masked_access`. The mask's elements are as wide as the register's.
template <class Register, class Flags>
ADJGEN_INLINE Register read_masked(const void* source, Flags mask) {
  using Float = Either<sizeof(mask[0]) == 4, float, double>;
  using Floats = Vector<Float, size_of<Register>>;
  return Register([&]() ADJGEN_ALWAYS -> Floats {
#if ADJGEN_X86 == 512
    ADJGEN_RETURN_EITHER(ia32_loadups512_mask, ia32_loadupd512_mask, (const Float*)source, Floats{},
                         to_bits(mask));
#elif ADJGEN_X86 == 256
    ADJGEN_RETURN_EITHER(ia32_maskloadps256, ia32_maskloadpd256, (const Floats*)source, mask);
#endif
  }());
}

template <class Register, class Flags>
ADJGEN_INLINE void write_masked(void* target, Register values, Flags mask) {
  using Float = Either<sizeof(mask[0]) == 4, float, double>;
  using Floats [[maybe_unused]] = Vector<Float, size_of<Register>>;
#if ADJGEN_X86 == 512
  ADJGEN_RETURN_EITHER(ia32_storeups512_mask, ia32_storeupd512_mask, (Float*)target, Floats(values),
                       to_bits(mask));
#elif ADJGEN_X86 == 256
  ADJGEN_RETURN_EITHER(ia32_maskstoreps256, ia32_maskstorepd256, (Floats*)target, mask, Floats(values));
#endif
}

// AMD's masked stores of AVX2 take longer than a plain one behind a well-predicted branch.
template <class Register>
constexpr bool has_fast_masked_write = ADJGEN_X86 == 512 && has_masked_access<Register>;

// These take fewer elements than the register holds.
template <class Register, class Element>
ADJGEN_OUTLINED Register read_first(const Element* source, int count) {
  return generate<Register>([&](int index)
                                ADJGEN_ALWAYS { return index < count ? source[index] : Element(0); });
}

template <class Element, class Register>
ADJGEN_OUTLINED void write_each(Element* target, Register values, int count) {
  for (int index = 0; index < count; ++index) target[index] = values[index];
}

template <class Element, class Register>
ADJGEN_INLINE void write_first(Element* target, Register values, int count) {
  using Flags = Vector<Either<sizeof(Element) == 8, i64, i32>, size_of<Register>>;
  if (__builtin_constant_p(count)) {
    __builtin_memcpy(target, &values, count * sizeof(Element));
  } else if constexpr (has_masked_access<Register>) {
    const Flags positions = generate<Flags>([](int index) ADJGEN_ALWAYS { return ElementOf<Flags>(index); });
    write_masked(target, values, Flags(positions < count));
  } else {
    write_each(target, values, count);
  }
}

// ---- Half precision, for a full register of float ----

#if (ADJGEN_X86 == 256 && defined(__F16C__) && ADJGEN_HAS(__builtin_ia32_vcvtph2ps256)) || \
    (ADJGEN_X86 == 512 && ADJGEN_HAS(__builtin_ia32_vcvtph2ps512_mask))
#define ADJGEN_CONVERTS_HALVES
using FloatRegister = Vector<float, register_bytes / 4>;
using HalfRegister = Vector<short, register_bytes / 4>;
#if ADJGEN_X86 == 512
ADJGEN_INLINE FloatRegister from_halves(HalfRegister halves) {
  return __builtin_ia32_vcvtph2ps512_mask(halves, FloatRegister{}, -1, current_rounding);
}
ADJGEN_INLINE HalfRegister to_halves(FloatRegister x) {
  return __builtin_ia32_vcvtps2ph512_mask(x, 0, HalfRegister{}, -1);
}
#else
ADJGEN_INLINE FloatRegister from_halves(HalfRegister halves) { return __builtin_ia32_vcvtph2ps256(halves); }
ADJGEN_INLINE HalfRegister to_halves(FloatRegister x) { return __builtin_ia32_vcvtps2ph256(x, 0); }
#endif
#endif

}  // namespace native
}  // namespace adjgen
