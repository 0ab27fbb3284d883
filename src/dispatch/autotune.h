// Choosing among an op's kernels by timing them, under FLAGS_use_autotune.
#pragma once

#include <cstddef>

#include "core/function_ref.h"

namespace oarlock {

struct Kernel;
struct OpCall;

// Once there are this many choices, further calls go untimed. With eviction, timing would never
// end.
inline constexpr size_t kMostKernelChoices = 4096;

// Called when a backward pass has finished.
void advance_autotune_step();

// The fastest kernel for calls like this one, or null if none is known and none can be timed now.
// `trial` runs a kernel once, to no lasting effect, and returns its seconds_for().
const Kernel* tuned_kernel(const OpCall& call, FunctionRef<double(const Kernel&)> trial);

// How long `run` takes to run `kernel`.
double seconds_for(const Kernel& kernel, FunctionRef<void()> run);
// Tests replace the clock. Null restores it.
using Stopwatch = double (*)(const Kernel& kernel, FunctionRef<void()> run);
void set_stopwatch(Stopwatch stopwatch);

}  // namespace oarlock
