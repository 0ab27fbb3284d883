// Matching a Python call to the parameters of an exported function.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "bindings/interop.h"
#include "op/schema.h"

namespace oarlock::python {

class Signature {
 public:
  static constexpr int kMostParameters = 16;
  // One per parameter, borrowed; never null after bind().
  using Arguments = std::array<PyObject*, kMostParameters>;

  struct Parameter {
    std::string name;
    PyObject* keyword;
    PyObject* default_value;  // Null if the parameter is required.
  };

  explicit Signature(const Export& row);

  // `made` keeps alive an argument that is made here, such as a list of separate integers.
  void bind(PyObject* const* args, Py_ssize_t count, PyObject* keywords, Arguments& arguments,
            nb::object& made) const;

  std::vector<Parameter> parameters;
  std::vector<int> passed;  // The parameters that the C++ function takes.
  // Those that the binding serves, or -1.
  int out = -1;
  int device = -1;
  int requires_grad = -1;
  int pin_memory = -1;

 private:
  int find(PyObject* keyword) const;

  bool takes_aliases_;
  int positional_count_ = -1;
  int spread_ = -1;
  int lenient_ = -1;  // The parameter that `respell_` reads first.
  nb::object (*respell_)(PyObject*) = nullptr;
};

}  // namespace oarlock::python
