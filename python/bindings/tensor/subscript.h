#pragma once

#include "bindings/interop.h"

namespace oarlock::python {

using Indices = SmallVector<Index, 4>;

// The entries of what Python passes for x[key].
Indices read_indices(PyObject* key);

}  // namespace oarlock::python
