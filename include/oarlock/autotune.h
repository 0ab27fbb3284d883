// Choosing kernels by timing them; see docs/autotune.md.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "oarlock/dtype.h"
#include "oarlock/small_vector.h"

namespace oarlock {

// Sets FLAGS_use_autotune, forgets every choice and starts again from step 0.
void set_autotune_enabled(bool enabled);

// Kernels are timed while start <= step < stop, where the step counts finished calls of
// backward(). The default is 1 and 10.
void set_autotune_range(int64_t start, int64_t stop);

struct KernelChoice {
  std::string op;
  DType dtype;
  std::vector<Shape> shapes;  // Of the operands.
  int threads;
  std::string winner;                     // "plain", "onednn" or "openblas".
  std::map<std::string, double> seconds;  // The best time of each.
};

struct AutotuneStatus {
  bool enabled;
  int64_t step;
  int64_t start;
  int64_t stop;
  std::vector<KernelChoice> choices;  // The oldest first.
};
AutotuneStatus autotune_status();

}  // namespace oarlock
