// The op registry, for tests and for the generators of the docs.
#include "op/registry.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "backends/plugin/kernels.h"
#include "bindings/support/casters.h"
#include "bindings/support/interpreter.h"
#include "dispatch/apply.h"
#include "dispatch/mode.h"
#include "ops/autocast/state.h"

namespace oarlock::python {
namespace {

// In the order of the enumerators.
constexpr std::array kKinds = {"general",    "elementwise", "view",
                               "allocation", "collective",  "composite"};
constexpr std::array kReasons = {"not_differentiable", "first_order_only", "outside_graph",
                                 "from_parts"};
constexpr std::array kAmpClasses = {"follows", "half", "float32", "float32_at_o1", "never"};

nb::list positions_in(uint32_t mask) {
  nb::list positions;
  for (int i = 0; i < 32; ++i) {
    if ((mask >> i & 1) != 0) positions.append(i);
  }
  return positions;
}

nb::dict describe(const OpDef& op) {
  nb::dict traits;
  traits["kind"] = kKinds.at(static_cast<size_t>(op.kind));
  const std::optional<NoRule> reason = op.vjp.reason_for_none();
  traits["gradient"] = reason ? kReasons.at(static_cast<size_t>(*reason)) : "rule";
  nb::list linear_sets;
  for (const ValueSet set : op.linear_in) {
    if (set != 0) linear_sets.append(positions_in(set));
  }
  traits["linear_in"] = linear_sets;
  traits["axis_cells"] = positions_in(op.axes.indices);
  traits["axis_mask_cells"] = positions_in(op.axes.masks);
  traits["axes_of"] = positions_in(op.axes.of);
  traits["is_step_function"] = op.has(kStepFunction);
  traits["writes"] = positions_in(op.writes);
  traits["amp"] = kAmpClasses.at(static_cast<size_t>(op.amp.precision));
  traits["amp_aliases"] = nb::str(op.amp.aliases).attr("split")();
  traits["needs_kernel"] = needs_kernel(op);
  traits["cpu_kernel"] = has_cpu_kernel(op.name);
  traits["device_kernel"] = plugin::has_portable_kernel(op.name);
  return traits;
}

nb::dict describe_ops() {
  nb::dict ops;
  for (const OpDef* op : registered_ops()) ops[op->name] = describe(*op);
  return ops;
}

// Lists the ops of this thread as their callers issue them, above autocast.
class CallLog final : public Mode {
 public:
  CallLog() : Mode(Level::kAutocast) {}

  void run(OpCall& call, CallKind kind) override {
    if (kind != CallKind::kApplyInto) {
      Call& entry = calls.emplace_back(Call{.op = &call.op, .is_autocast = autocasts()});
      for (int i = 0; i < call.inputs.size(); ++i) {
        entry.inputs.push_back(call.in(i).defined() ? std::optional(call.in(i)) : std::nullopt);
      }
      for (int i = 0; i < call.attrs.size(); ++i) entry.attrs.push_back(call.attrs[i]);
      entry.wants_grad = wants_grad(call.inputs);
    }
    pass_on(call, kind);
  }
  std::optional<int64_t> key() const override { return std::nullopt; }

  struct Call {
    const OpDef* op;
    OptionalTensors inputs;
    std::vector<int64_t> attrs;
    bool wants_grad;
    bool is_autocast;
  };
  std::vector<Call> calls;
};

nb::list op_calls(nb::handle function) {
  CallLog log;
  {
    const ModeScope scope(log);
    const HeldObject held(function);
    held();
  }
  nb::list calls;
  for (const auto& [op, inputs, attrs, wants_grad, is_autocast] : log.calls) {
    calls.append(nb::make_tuple(op->name, inputs, attrs, wants_grad, is_autocast));
  }
  return calls;
}

OptionalTensors apply_op(std::string_view name, const OptionalTensors& inputs,
                         const std::vector<int64_t>& attrs) {
  const OpDef* op = find_op(name);
  check(op != nullptr && (op->infer != nullptr || op->compose != nullptr), "apply_op",
        "'{}' is no op that can run", name);
  const std::vector<Tensor> operands = with_gaps(inputs);
  OptionalTensors outputs;
  const auto run = op->compose != nullptr ? apply_composed : apply_all;
  for (const Tensor& y : run(*op, TensorRefs(operands.begin(), operands.end()),
                             {attrs.data(), static_cast<int>(attrs.size())})) {
    outputs.push_back(y.defined() ? std::optional(y) : std::nullopt);
  }
  return outputs;
}

}  // namespace

void bind_registry(nb::module_& module) {
  module.def("registered_ops", describe_ops,
             nb::sig("def registered_ops() -> dict[str, dict[str, object]]"),
             "The traits of each op, by its name.");
  module.def("op_calls", op_calls,
             "Calls a function. For each op that it issues, gives the name, inputs and attribute "
             "cells, whether a gradient is wanted, and whether autocast is on.");
  module.def("apply_op", apply_op,
             "For tests: runs an op without the checks that its public function makes.");
}

}  // namespace oarlock::python
