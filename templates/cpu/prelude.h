// What the CPU target needs from the language. No system header is included anywhere: they are slow to
// parse, and their macros could clash with a spec's names.
#pragma once

#define ADJGEN_ALWAYS __attribute__((always_inline))
#define ADJGEN_INLINE inline ADJGEN_ALWAYS
#define ADJGEN_FUNCTION static inline
#define ADJGEN_UNROLL _Pragma("GCC unroll 16")
#define ADJGEN_TABLE static constexpr
#define ADJGEN_OUTLINED static __attribute__((noinline, unused))
#define ADJGEN_RARE ADJGEN_OUTLINED __attribute__((cold))

// Marks loops and their bodies. GCC would optimise a forced body anew at each level of nesting, so there
// the kernel is flattened once instead. Clang's `flatten` goes only one level deep.
#if defined(__clang__)
#define ADJGEN_BODY ADJGEN_ALWAYS
#else
#define ADJGEN_BODY
#endif
#define ADJGEN_LOOP inline ADJGEN_BODY

#include "common/basics.h"

namespace adjgen {

// Count<3> is Sequence<0, 1, 2>. Expanding one unrolls a loop far more cheaply than the optimiser does.
template <int... index> struct Sequence {};
template <int size, int... index> struct Counter : Counter<size - 1, size - 1, index...> {};
template <int... index> struct Counter<0, index...> { using type = Sequence<index...>; };
template <int size> using Count = typename Counter<size>::type;

}  // namespace adjgen
