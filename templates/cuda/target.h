// The CUDA target. A worker is a block and a lane is a thread, so a varying value is a plain scalar.
// Kernels are compiled by bare NVRTC: there are no standard headers.
#pragma once

#include "cuda/intrinsics.h"

#define ADJGEN_FUNCTION ADJGEN_INLINE
#define ADJGEN_KERNEL ADJGEN_INLINE
#define ADJGEN_LOOP ADJGEN_INLINE

#include "cuda/loops.h"
#include "cuda/products.h"
#include "cuda/reductions.h"
#include "cuda/rows.h"
#include "cuda/trigonometry.h"
#include "cuda/windows.h"

// This builds on the functions above.
#include "common/special.h"

#define ADJGEN_ENTRY(kernel)                                                  \
  ADJGEN_GLOBAL(kernel, const adjgen::Instance pass, adjgen::Launch launch) { \
    pass.kernel(adjgen::Worker{adjgen::block_index(), launch});               \
  }
