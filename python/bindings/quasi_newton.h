#pragma once

#include <nanobind/nanobind.h>

namespace oarlock::python {

void bind_quasi_newton(nanobind::module_& module);

}  // namespace oarlock::python
