// The calls that only passes make. Shapes are unknown until a program runs, so each uses its fused
// op where the operands suit it, and otherwise does what was written.
#pragma once

#include "op/attrs/epilogue.h"
#include "program/functions.h"

namespace oarlock::program {

// (q, k, v, mask, scale, is_transposed): softmax(q k * scale + mask) v, with k transposed or not.
const Function& fused_attention();
// (x, epsilon, weight, bias): over the last axis.
const Function& fused_layer_norm();
// conv2d or its transpose, and then the steps of a ConvEpilogue.
const Function& fused_conv();

}  // namespace oarlock::program
