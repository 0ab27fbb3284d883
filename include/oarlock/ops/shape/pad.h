// Extending a tensor past its ends.
//
//   pad(images, {left, right, top, bottom}, {.mode = PadMode::kReflect})
#pragma once

#include "oarlock/ops/arguments.h"
#include "oarlock/tensor.h"

namespace oarlock {

// Adds before[i] and after[i] elements of `value` to the two ends of each axis i.
Tensor pad(const Tensor& x, const Dims& before, const Dims& after, const Scalar& value);
// A template, so that it yields to the overload below: GCC also converts {.value = 1} to Dims.
template <class = void>
Tensor pad(const Tensor& x, const Dims& before, const Dims& after) {
  return pad(x, before, after, 0);
}

// What the border holds: a number, or elements of the tensor that are mirrored, repeated from the
// edge, or taken from the other end. The last three modes pad only the spatial axes.
enum class PadMode : uint8_t { kConstant, kReflect, kReplicate, kCircular };

struct PadOptions {
  PadMode mode = PadMode::kConstant;
  Scalar value = 0;
  DataFormat data_format = {};  // In any case.
  bool pad_from_left_axis = true;
};

// Paddle's form. `widths` has a pair for each padded axis, and a negative width cuts elements off.
// With a pair for every axis, they run from the first, or from the last without
// `pad_from_left_axis`. With a pair for each spatial axis, they run from the last of those. Any
// other number runs from the last axis.
Tensor pad(const Tensor& x, const Dims& widths, const PadOptions& options = {});

// `widths` is {left, right, top, bottom}.
Tensor zeropad2d(const Tensor& x, const Dims& widths, const DataFormat& data_format = {});

}  // namespace oarlock
