// The op registry, for tests and for the generators of the docs.
#include "op/registry.h"

#include "backends/plugin/kernels.h"
#include "bindings/support/interpreter.h"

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

}  // namespace

void bind_registry(nb::module_& module) {
  module.def("registered_ops", describe_ops,
             nb::sig("def registered_ops() -> dict[str, dict[str, object]]"),
             "The traits of each op, by its name.");
}

}  // namespace oarlock::python
