#include "tensor_caster.h"

namespace oarlock::python {

void bind_row_sparse(nb::module_& /*module*/) {}

}  // namespace oarlock::python
