// What the table of functions cannot say about row-sparse tensors: it has only tensors as results.
#include "bindings/support/casters.h"

namespace oarlock::python {

void bind_row_sparse(nb::module_& module) {
  module.def("is_selected_rows", [](const Tensor& x) { return x.is_selected_rows(); });
}

}  // namespace oarlock::python
