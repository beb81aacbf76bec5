// The CUDA target. A worker is a block and a lane is a thread, so a varying value is a plain scalar.
// Kernels are compiled by bare NVRTC: there are no standard headers.
#pragma once

#include "cuda/intrinsics.h"

#define ADJGEN_FUNCTION ADJGEN_INLINE
#define ADJGEN_KERNEL ADJGEN_INLINE

#include "common/arguments.h"
#include "cuda/lanes.h"
#include "cuda/arithmetic.h"
#include "cuda/trigonometry.h"
#include "common/special.h"
#include "cuda/reductions.h"
#include "cuda/views.h"
#include "cuda/memory.h"
#include "cuda/rows.h"
#include "cuda/loops.h"
#include "cuda/regions.h"

#define ADJGEN_ENTRY(kernel)                                                  \
  ADJGEN_GLOBAL(kernel, const adjgen::Instance pass, adjgen::Launch launch) { \
    pass.kernel(adjgen::Worker{launch, adjgen::block_index()});               \
  }
