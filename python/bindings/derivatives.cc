#include "tensor_caster.h"

namespace oarlock::python {

void bind_derivatives(nb::module_& /*module*/) {}

}  // namespace oarlock::python
