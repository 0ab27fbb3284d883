// Matches the arguments of a Python call to the parameters of a schema.
#pragma once

#include <array>
#include <vector>

#include "bindings/interop.h"
#include "op/schema.h"

namespace oarlock::python {

// The arguments as CPython's vectorcall protocol gives them.
struct VectorCall {
  PyObject* const* args;  // The positional ones, then the values of the keywords.
  Py_ssize_t count;       // Of positional ones.
  PyObject* keywords;     // A tuple of names, or null.

  Py_ssize_t keyword_count() const { return keywords == nullptr ? 0 : PyTuple_GET_SIZE(keywords); }
};

// One argument for each parameter, defaults included.
struct Arguments {
  PyObject*& operator[](size_t i) { return values[i]; }
  PyObject* operator[](size_t i) const { return values[i]; }
  // Sets an argument to a new object, and keeps that alive.
  void replace(size_t i, const nb::object& value);

  std::array<PyObject*, Schema::kMaxParameters> values{};  // Borrowed.
  nb::object owned;                                        // A list, or null.
};

// A schema's parameters, with their names and defaults as Python objects that live for ever.
class Signature {
 public:
  explicit Signature(const Schema& schema);

  void bind(const VectorCall& call, Arguments& arguments) const;
  bool takes_positional(Py_ssize_t count) const {
    return count <= positional_count_ || gathering_ >= 0;
  }

  const Schema& schema;
  std::vector<PyObject*> names;
  std::vector<PyObject*> defaults;  // Null where the argument is required.
  // The indices of the parameters that the bindings serve, or -1.
  int out = -1;
  int device = -1;
  int requires_grad = -1;
  int pin_memory = -1;

 private:
  void bind_positional(const VectorCall& call, Arguments& arguments) const;
  void bind_keywords(const VectorCall& call, Arguments& arguments) const;
  void apply_readings(Arguments& arguments) const;
  int find(PyObject* keyword) const;

  int positional_count_ = 0;
  int gathering_ = -1;  // The parameter that can take the remaining positional arguments.
  bool has_readings_ = false;
};

}  // namespace oarlock::python
