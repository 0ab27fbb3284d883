// Python objects in error messages.
#pragma once

#include <string>

#include "bindings/interop.h"

namespace oarlock::python {

// The repr if that is short, else what kind of object it is. Takes little time for any object.
std::string quote(PyObject* object);

}  // namespace oarlock::python
