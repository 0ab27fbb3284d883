// What a fused kernel does to each of its results while that is still in the cache.
#pragma once

#include <cstdint>

#include "op/attrs/window.h"

namespace oarlock {

// The element-wise ops of these names.
enum class Activation : int64_t {
  kNone,
  kRelu,
  kHardtanh,
  kLeakyRelu,
  kHardswish,
  kSigmoid,
  kSilu,
  kGelu,
};

// In this order: add the bias, apply batch norm, add the residual, activate, then scale and shift.
struct EpilogueAttrs {
  double epsilon = 0;
  Activation activation = Activation::kNone;
  double factor = 1;
  double shift = 0;
};

// The operands of an op with an epilogue. Absent ones leave their step out.
namespace epilogue {
enum Input : uint8_t {
  kX,
  kWeight,
  kBias,
  kNormWeight,
  kNormBias,
  kMean,
  kVariance,
  kResidual,     // Of the result's shape.
  kFirstNumber,  // The activation's other operands, as 0-d tensors.
  kSecondNumber,
  kInputCount,
};
}  // namespace epilogue

struct FusedConvAttrs {
  ConvAttrs conv;
  int64_t transposed;  // It runs conv_input_grad, not conv.
  EpilogueAttrs epilogue;
};

}  // namespace oarlock
