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
// (x, gate): x * (1 + gate).
const Function& fused_gated_residual();
// (x, y): the result takes the memory of an operand that nothing else needs.
const Function& fused_add();
const Function& fused_multiply();
// conv2d or its transpose, and then the steps of a ConvEpilogue.
const Function& fused_conv();

}  // namespace oarlock::program
