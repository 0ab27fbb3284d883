// Gradient clipping. None of it is linear, so the repeated rows of a row-sparse gradient are summed
// first.
#include "distributed/shards.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "ops/autocast/state.h"
#include "ops/common.h"
#include "ops/sparse/row_sparse.h"
#include "optim/rule.h"

namespace oarlock::optim {
namespace {

// A dense tensor with the same non-zero elements as `gradient`.
Tensor nonzero_part(const Tensor& gradient) {
  if (!gradient.is_selected_rows()) return gradient;
  return values_of(row_block(gradient).merged ? gradient : merge_rows(gradient));
}

const OpHandle kMultiply("multiply");

void check_norm(double clip_norm, std::string_view op) {
  check(clip_norm >= 0, op, "clip_norm must not be negative, got {}", clip_norm);
}

}  // namespace

void clip_by_global_norm(const std::vector<Tensor>& gradients, double clip_norm) {
  clip_by_global_norm(gradients, clip_norm, {});
}

void clip_by_global_norm(const std::vector<Tensor>& gradients, double clip_norm,
                         const std::vector<Tensor>& parameters) {
  const AutoCastOff off;
  check_norm(clip_norm, "clip_by_global_norm");
  check(parameters.empty() || parameters.size() == gradients.size(), "clip_by_global_norm",
        "{} parameters were given for {} gradients", parameters.size(), gradients.size());
  if (gradients.empty()) return;
  const NoGrad no_grad;
  distributed::ShardedSum squares;
  for (size_t i = 0; i < gradients.size(); ++i) {
    const Tensor parameter = parameters.empty() ? Tensor() : parameters[i];
    apply_all(kAddSquares,
              {nonzero_part(gradients[i]), squares.subtotal_for(parameter, gradients[i].place())});
  }
  const Tensor length = sqrt(squares.total());
  // A division by zero would be selected away, but FLAGS_check_nan_inf would see it.
  const Tensor is_short = length <= clip_norm;
  Tensor factor = where(is_short, 1.0, clip_norm / where(is_short, 1.0, length));
  Tensor converted = factor;
  for (const Tensor& gradient : gradients) {
    // The factor itself may be too small for 16 bits.
    const DType dtype = working_dtype(gradient);
    if (converted.dtype() != dtype) converted = cast(factor, dtype);
    if (dtype == gradient.dtype()) {
      gradient.multiply_(converted);
    } else if (gradient.is_selected_rows()) {
      gradient.set_value(cast(cast(gradient, dtype) * converted, gradient.dtype()));
    } else {
      scale_in_float32(*kMultiply, gradient, converted);
    }
  }
}

Tensor clip_by_norm(const Tensor& gradient, double clip_norm, const Tensor& parameter) {
  check_norm(clip_norm, "clip_by_norm");
  const NoGrad no_grad;
  Tensor copy = gradient.is_selected_rows() ? merge_rows(gradient) : clone(gradient);
  clip_by_global_norm({copy}, clip_norm, {parameter.defined() ? parameter : gradient});
  return copy;
}

Tensor clip_by_value(const Tensor& gradient, double min, double max) {
  const AutoCastOff off;
  check(min <= max, "clip_by_value", "min must not exceed max, got {} and {}", min, max);
  const NoGrad no_grad;
  const bool keeps_zeros = min <= 0 && max >= 0;
  if (!gradient.is_selected_rows() || !keeps_zeros) return clip(to_dense(gradient), min, max);
  RowBlock block = row_block(merge_rows(gradient));
  block.values = clip(block.values, min, max);
  return make_row_sparse(std::move(block), gradient.shape(0));
}

}  // namespace oarlock::optim
