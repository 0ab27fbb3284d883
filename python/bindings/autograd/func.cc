// The transforms on flat lists of tensors. oarlock/func/ has them for nests.
#include "oarlock/func.h"

#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/support/casters.h"
#include "dispatch/apply.h"
#include "lazy/op_queue.h"

namespace oarlock::python {
namespace {

using List = std::vector<Tensor>;

auto as_pair(func::Jacobians found) {
  return std::pair(std::move(found.outputs), std::move(found.blocks));
}

auto as_pair(JacobianProduct found) {
  return std::pair(std::move(found.outputs), std::move(found.products));
}

}  // namespace

void bind_func(nb::module_& module) {
  nb::enum_<func::Randomness>(module, "Randomness")
      .value("error", func::Randomness::kError)
      .value("same", func::Randomness::kSame)
      .value("different", func::Randomness::kDifferent);
  module.def("vmap", [](const TensorsFunction& f, const List& inputs, func::Randomness randomness,
                        int64_t chunk_size) {
    func::Batches found = func::vmap(f, inputs, {randomness, chunk_size});
    return std::pair(std::move(found.outputs), std::move(found.is_batched));
  });
  module.def("loop_fallbacks", func::loop_fallbacks);
  module.def("is_transformed", is_transformed);
  module.def("is_stand_in", is_stand_in);
  module.def("push_forward",
             [](const TensorsFunction& f, const List& inputs, const List& tangents, bool strict) {
               return as_pair(func::jvp(f, inputs, tangents, strict));
             });
  module.def("laplacian", [](const TensorsFunction& f, const Tensor& input) {
    return as_pair(func::laplacian(f, input));
  });
  module.def("jacrev", [](const TensorsFunction& f, const List& inputs, int64_t chunk_size,
                          const func::OutputCount& wanted) {
    return as_pair(func::jacrev(f, inputs, chunk_size, wanted));
  });
  module.def("jacfwd",
             [](const TensorsFunction& f, const List& inputs, func::Randomness randomness) {
               return as_pair(func::jacfwd(f, inputs, randomness));
             });
  nb::class_<func::Pullback>(module, "Pullback")
      .def(nb::init<const TensorsFunction&, const List&>())
      .def("outputs", &func::Pullback::outputs)
      .def("gradients", &func::Pullback::gradients)
      .def("pull", [](const func::Pullback& self, const OptionalTensors& cotangents) {
        return self(with_gaps(cotangents));
      });
}

}  // namespace oarlock::python
