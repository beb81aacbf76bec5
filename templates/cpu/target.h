// The CPU target: a worker is a thread, and its lanes are ADJGEN_PARTS SIMD registers.
// docs/targets.md describes the interface.
#pragma once

#include "cpu/error_function.h"
#include "cpu/exponential.h"
#include "cpu/indirect.h"
#include "cpu/launch.h"
#include "cpu/logarithm.h"
#include "cpu/products.h"
#include "cpu/trigonometry.h"
#include "cpu/windows.h"

// This builds on the functions above.
#include "common/special.h"
