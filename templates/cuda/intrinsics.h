// All that only a CUDA compiler understands. The tests replace this one file to run kernels on the host.
#pragma once

#define ADJGEN_INLINE __device__ __forceinline__
#define ADJGEN_RARE static __device__ __noinline__
#define ADJGEN_BODY __attribute__((always_inline))
#define ADJGEN_TABLE __device__ constexpr
#define ADJGEN_SHARED __shared__
#define ADJGEN_UNROLL _Pragma("unroll")
#define ADJGEN_NO_UNROLL _Pragma("unroll 1")
// Without the 1, ptxas spills a few registers whenever that lets another block fit.
#define ADJGEN_GLOBAL(name, ...) \
  extern "C" __global__ void __launch_bounds__(adjgen::most_lanes, 1) name(__VA_ARGS__)

namespace adjgen {

constexpr unsigned whole_warp = 0xffffffff;

ADJGEN_INLINE int thread_index() { return threadIdx.x; }
ADJGEN_INLINE int thread_count() { return blockDim.x; }
ADJGEN_INLINE int block_index() { return blockIdx.x; }
ADJGEN_INLINE int block_count() { return gridDim.x; }

ADJGEN_INLINE void barrier() { __syncthreads(); }
ADJGEN_INLINE void warp_barrier() { __syncwarp(); }

template <class T>
ADJGEN_INLINE T shuffle(T value, int source) { return __shfl_sync(whole_warp, value, source); }
template <class T>
ADJGEN_INLINE T shuffle_xor(T value, int distance) { return __shfl_xor_sync(whole_warp, value, distance); }

// One bit for each thread of the warp: set if its condition holds, or if it has the same key.
ADJGEN_INLINE unsigned ballot(bool condition) { return __ballot_sync(whole_warp, condition); }
ADJGEN_INLINE unsigned matching(long long key) { return __match_any_sync(whole_warp, key); }
ADJGEN_INLINE int count_bits(unsigned bits) { return __popc(bits); }

// For memory that no kernel writes while this one runs, so that the load may move above earlier stores.
template <class T>
ADJGEN_INLINE T read_only(const T* address) { return __ldg(address); }

ADJGEN_INLINE void atomic_add(double* address, double value) { atomicAdd(address, value); }
ADJGEN_INLINE void atomic_add(long long* address, long long value) {
  atomicAdd(reinterpret_cast<unsigned long long*>(address), static_cast<unsigned long long>(value));
}
ADJGEN_INLINE long long compare_and_swap(long long* address, long long expected, long long desired) {
  return atomicCAS(reinterpret_cast<unsigned long long*>(address), expected, desired);
}

ADJGEN_INLINE float half_to_float(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
ADJGEN_INLINE unsigned short float_to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

}  // namespace adjgen
