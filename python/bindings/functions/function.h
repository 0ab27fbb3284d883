// The Python functions that are made of the schemas in op/schema.h.
//
// A Function is a schema as Python sees it; its in-place form is a second Function. A call goes
// through signature.cc (keywords and defaults), invoke.cc (overloads, `out`, `device`, results) and
// python_call.cc (types). function_type.cc is the Python object. namespaces.cc puts each function
// where its row says, and introspection.cc describes the schemas to generators and tests.
#pragma once

#include <deque>
#include <string>

#include "bindings/functions/signature.h"

namespace oarlock::python {

struct Function;

// A second signature of a function, and how to tell that a call uses it.
struct Overload {
  const Function* function;
  int position;          // Of the argument whose type decides.
  bool takes_tensor;     // False if a tensor in that position belongs to the first signature.
  bool has_own_keyword;  // Whether the deciding parameter's keyword decides too.
};

struct Function {
  const Schema& schema() const { return signature.schema; }

  Signature signature;
  bool in_place;
  std::string name;  // With the underscore of an in-place form.
  std::vector<Overload> overloads = {};
  nb::handle result_type = {};  // The named tuple, if the schema has one.
  nb::handle object = {};
};

// They live until the process ends, in the order of the schemas.
std::deque<Function>& all_functions();

// Makes the Python object.
nb::object wrap_function(const Function& function);
// Returns a new reference, or null with Python's error set.
PyObject* call_function(const Function& function, const VectorCall& call) noexcept;

// A place in the public API.
struct PublicName {
  std::string scope;  // A module's path from `oarlock`, which is empty for itself; or "Tensor".
  std::string name;
};
std::vector<PublicName> public_names(const Function& function);
// The value of `__module__`.
std::string module_of(const Function& function);
// The spelling of a type in the stubs.
const char* python_type(ValueType type);

void bind_introspection(nb::module_& module);

}  // namespace oarlock::python
