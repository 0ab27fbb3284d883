#include "tensor_caster.h"

namespace oarlock::python {

void bind_autotune(nb::module_& /*module*/) {}

}  // namespace oarlock::python
