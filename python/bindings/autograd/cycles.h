// Letting Python's collector free cycles that pass through a graph.
#pragma once

#include <optional>

#include "autograd/references.h"
#include "bindings/support/interpreter.h"

namespace oarlock::python {

// A Python object that a graph owns. While no Callback exists, collections skip graphs.
class Callback : public ReferenceOwner {
 public:
  explicit Callback(nb::handle object);
  ~Callback() override;

  const HeldObject& object() const { return object_.value(); }
  // Breaks a cycle. Call it only once the graph is known to be unreachable.
  void clear() { object_.reset(); }

 private:
  std::optional<HeldObject> object_;
};

// For the tp_traverse of the Python tensor whose member `x` is.
int visit_callbacks(const Tensor& x, visitproc visit, void* arg);

using VisitInstance = void (*)(PyObject* self, ReferenceVisitor& visitor);
void register_holder(traverseproc traverse, VisitInstance visit_references);
int traverse_holder(PyObject* self, VisitInstance visit_references, visitproc visit, void* arg);

// The slots of a bound class that holds parts of graphs. `kVisitReferences(instance, visitor)`
// visits those.
template <class Class, auto kVisitReferences>
nb::type_slots holder_slots() {
  static constexpr VisitInstance kVisitInstance = [](PyObject* self, ReferenceVisitor& visitor) {
    if (nb::inst_ready(self)) std::invoke(kVisitReferences, *nb::inst_ptr<Class>(self), visitor);
  };
  const traverseproc traverse = [](PyObject* self, visitproc visit, void* arg) {
    return traverse_holder(self, kVisitInstance, visit, arg);
  };
  register_holder(traverse, kVisitInstance);
  static const PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse)}, {}};
  return {slots};
}

}  // namespace oarlock::python
