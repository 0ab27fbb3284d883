// The Python code that a graph holds.
#pragma once

#include "bindings/autograd/cycles.h"
#include "oarlock/autograd/custom_function.h"
#include "oarlock/autograd/hooks.h"

namespace oarlock::python {

GradientHook gradient_hook(nb::handle hook);
std::function<void()> plain_hook(nb::handle hook);
PackTensor python_packer(nb::handle pack, nb::handle unpack);
RecomputedFunction recomputed_function(nb::handle function);

// `forward` and `rule` belong to oarlock/autograd/py_layer.py.
std::unique_ptr<CustomFunction> python_function(std::string name, nb::handle forward,
                                                nb::handle rule);

}  // namespace oarlock::python
