#include "oarlock/autograd/derivatives.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <unordered_set>

#include "bindings/autograd/cycles.h"
#include "bindings/support/casters.h"
#include "bindings/tensor/subscript.h"
#include "graph/node.h"

namespace oarlock::python {
namespace {

TensorsFunction borrow(nb::handle function) {
  return [function](const std::vector<Tensor>& inputs) {
    return with_gaps(nb::cast<OptionalTensors>(function(inputs)));
  };
}

template <auto kProduct>
std::pair<std::vector<Tensor>, std::vector<Tensor>> product_of(const nb::callable& function,
                                                               const std::vector<Tensor>& inputs,
                                                               const std::vector<Tensor>& v) {
  JacobianProduct result = kProduct(borrow(function), inputs, v);
  return {std::move(result.outputs), std::move(result.products)};
}

std::vector<std::string> recorded_ops(const std::vector<Tensor>& tensors) {
  std::vector<std::string> names;
  std::vector<Edge> pending;
  pending.reserve(tensors.size());
  for (const Tensor& x : tensors) pending.push_back(gradient_edge(x));
  std::unordered_set<uint64_t> seen;
  while (!pending.empty()) {
    const Ref<Node> node = std::move(pending.back().node);
    pending.pop_back();
    if (!node || node->op == nullptr || !seen.insert(node->sequence).second) continue;
    names.emplace_back(node->op->name);
    for (int i = 0; i < node->input_count; ++i) pending.push_back(node->inputs()[i].edge);
  }
  return names;
}

void visit_jacobian(const Jacobian& jacobian, ReferenceVisitor& visitor) {
  jacobian.for_each_tensor([&](const Tensor& x) { visitor.visit_tensor(x); });
}

}  // namespace

void bind_derivatives(nb::module_& module) {
  nb::class_<Jacobian>(module, "Jacobian", holder_slots<Jacobian, visit_jacobian>())
      .def(nb::init<const Tensor&, const Tensor&, bool>())
      .def_prop_ro("shape", &Jacobian::shape)
      .def(
          "get",
          [](Jacobian& self, nb::handle key) {
            const Indices indices = read_indices(key.ptr());
            return self.get({indices.begin(), indices.end()});
          },
          nb::arg("key").none());
  module.def("hessian", &hessian);
  module.def("vjp", &product_of<vjp>);
  module.def("jvp", &product_of<jvp>);
  module.def("gradcheck", [](const nb::callable& function, const OptionalTensors& inputs, int order,
                             double eps, double atol, double rtol) {
    return gradcheck(borrow(function), with_gaps(inputs), {order, eps, atol, rtol}).failure;
  });
  module.def("recorded_ops", recorded_ops, "The op of each node in the history of the tensors.");
}

}  // namespace oarlock::python
