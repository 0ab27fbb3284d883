// Element-wise kernels are printed from a chain of steps. An eager op is a chain of one, so a fused
// kernel gives the same bits.
#pragma once

#include "backends/portable/formulas.h"
#include "backends/portable/launch.h"

namespace oarlock::portable {

struct Chain {
  // Each takes a buffer and a cell among the kernel's arguments.
  static constexpr int kMostOperands = 60;

  struct Step {
    const Formula* formula;
    DType key;
    DType result;
    // Value k is operand k as it was loaded, and ~k is the result of step k.
    SmallVector<int, 3> values;
  };
  static constexpr int kNotWritten = INT32_MAX;

  SmallVector<Step, 1> steps;
  SmallVector<int, 4> stored;  // By operand: the value that it ends with. The first has one.
};

// With `has_one_shape`, the axes are compiled in.
void run_chain(Place place, const Chain& chain, std::span<const Operand> operands, Axes axes,
               bool has_one_shape);

// For other kernels. Operands are broadcast, and the destination is on a device.
void compute_into(const Tensor& destination, std::string_view op, Inputs inputs);
inline void copy_into(const Tensor& destination, const Tensor& source) {
  compute_into(destination, "copy", {source});
}
// `x` if it is on the device with these strides, else a copy that is.
Tensor with_strides(Place place, const Tensor& x, const Dims& strides);

}  // namespace oarlock::portable
