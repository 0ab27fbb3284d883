#include "func/modes/forward_mode.h"

#include <algorithm>

#include "dispatch/logical_layout.h"
#include "func/modes/batch_mode.h"
#include "func/modes/tangents.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/copy.h"

namespace oarlock {
namespace {

// The rule of batch_norm accounts for its results.
const OpHandle kMoments("batch_norm_moments");

// The derivative of push_forward(call, tangents) along the same tangents.
Tensors second_derivatives(const OpCall& call, const Tensors& tangents) {
  ForwardMode inner;
  Tensors operands;
  for (int i = 0; i < tangents.size(); ++i) {
    operands.push_back(tangents[i].defined() ? inner.make_dual(call.in(i), tangents[i])
                                             : call.in(i));
  }
  Tensors results;
  {
    const ModeScope scope(inner);
    const TensorRefs inputs(operands.begin(), operands.end());
    OpCall again(call.op, inputs, call.attrs);
    again.outputs = apply_any(call.op, operands, call.attrs);
    results = push_forward(again, tangents);
  }
  for (Tensor& result : results) result = inner.tangent_of(result);
  return results;
}

}  // namespace

ForwardMode::ForwardMode(BatchMode* directions)
    : ShadowMode("forward mode", /*differentiates=*/true), directions_(directions) {}

Tensor ForwardMode::make_dual(const Tensor& x, const Tensor& tangent) {
  Tensor dual = clone(x);
  set_shadows(dual, {tangent, Tensor()});
  return dual;
}

// A view that reads the bits as another dtype has no derivative.
bool ForwardMode::shadows(const Tensor& x) const {
  return ShadowMode::shadows(x) && have_one_number_format(x, root_of(x));
}

Tensor ForwardMode::shadow_of(const Tensor& x, int which) {
  const Tensors found = shadows_of(x);
  return found.empty() ? Tensor() : found[which];
}

Tensors ForwardMode::shadows_of_operands(const OpCall& call, int which) {
  Tensors found;
  for (int i = 0; i < call.inputs.size(); ++i) found.push_back(shadow_of(call.in(i), which));
  return found;
}

void ForwardMode::see_host_read(const Tensor& x) {
  if (!shadows(x)) return;
  fail(ErrorKind::kPreconditionNotMet, name_,
       "reading this tensor's values would drop its tangent; read those of its detach() if that "
       "is meant");
}

void ForwardMode::see_custom_call(std::string_view name, Inputs inputs,
                                  std::span<const Tensor> /*outputs*/) {
  if (!shadows_any(inputs)) return;
  fail(ErrorKind::kUnimplemented, name,
       "forward mode cannot use a custom gradient rule; take this derivative with vjp or jacrev");
}

void ForwardMode::transform(OpCall& call) {
  const OpDef& op = call.op;
  const bool has_tangents = shadows_any(call.inputs);
  const bool is_constant =
      op.vjp.reason_for_none() == NoRule::kNotDifferentiable || kMoments.is(op);
  if (has_tangents && op.vjp == nullptr && !is_constant) {
    fail(ErrorKind::kUnimplemented, op.name, "forward mode cannot follow this op");
  }
  run_plainly(call);
  if (has_tangents && &op == &kDetach) set_shadows(call.out(), {}, kDetachedRefusal);
  if (!has_tangents || is_constant || !is_inexact(call.out().dtype())) return;

  const Tensors given = shadows_of_operands(call, kTangent);
  const Tensors tangents = push_forward(call, given);
  Tensors laplacians(tangents.size());
  if (directions_ != nullptr) {
    laplacians = push_forward(call, shadows_of_operands(call, kLaplacian));
    const Tensors own = curvature(call, given);
    for (int j = 0; j < own.size(); ++j) {
      if (own[j].defined())
        laplacians[j] = laplacians[j].defined() ? laplacians[j] + own[j] : own[j];
    }
  }
  for (int j = 0; j < tangents.size(); ++j) {
    if (tangents[j].defined()) set_shadows(call.out(j), {tangents[j], laplacians[j]});
  }
}

Tensors ForwardMode::curvature(const OpCall& call, const Tensors& tangents) const {
  if (is_linear_in(call.op, tangents) || call.op.has(kStepFunction)) return {};
  if (is_real_elementwise(call) && std::ranges::count_if(tangents, &Tensor::defined) == 1) {
    // f'' is the same in all directions.
    Tensors units = tangents;
    Tensor& unit = *std::ranges::find_if(units, &Tensor::defined);
    const Tensor tangent = std::exchange(unit, ones({}, unit.dtype()).expand(unit.shape()));
    const Tensor second = second_derivatives(call, units)[0];
    if (!second.defined()) return {};
    return {second * directions_->sum(tangent.astype(second.dtype()).square())};
  }
  if (call.op.linear_in == kBilinear && tangents.size() == 2) {
    return {directions_->sum(apply_any(call.op, tangents, call.attrs)[0]) * 2};
  }
  Tensors results = second_derivatives(call, tangents);
  for (Tensor& result : results) {
    if (result.defined()) result = directions_->sum(result);
  }
  return results;
}

Tensors ForwardMode::view(const OpCall& call, const Tensor& shadow) const {
  return call.op.vjp != nullptr ? apply_any(call.op, {shadow}, call.attrs) : Tensors();
}

void ForwardMode::write(OpCall& call) {
  const Tensor destination = call.out();
  Tensors values = shadows_of(call.in(0));
  pass_on(call, CallKind::kApplyInto);
  if (!is_inexact(destination.dtype()) && !ShadowMode::shadows(destination)) return;
  // A write is made outside the graph, but the tangents that it moves may have a history.
  const GradMode recording(true);
  const Tensor root = root_of(destination);
  Tensors shadows = shadows_of(root);
  values.resize(2);
  shadows.resize(2);
  for (const int which : {kTangent, kLaplacian}) {
    Tensor& shadow = shadows[which];
    const Tensor value = values[which].defined()
                             ? values[which].astype(destination.dtype()).to(destination.place())
                             : Tensor();
    if (have_one_geometry(destination, root)) {
      shadow = value.defined() ? value.expand(root.shape()) : value;
    } else if (shadow.defined() || value.defined()) {
      shadow = overwritten(root, shadow.defined() ? shadow : zeros_for(root), destination,
                           value.defined() ? value : zeros_for(destination));
    }
  }
  set_shadows(root, shadows[kTangent].defined() ? std::move(shadows) : Tensors());
}

}  // namespace oarlock
