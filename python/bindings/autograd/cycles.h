// Letting Python's collector free cycles that pass through a graph.
#pragma once

#include <optional>

#include "autograd/tracing.h"
#include "bindings/support/interpreter.h"

namespace oarlock::python {

// A Python object that a graph owns. While there is none, the collector does no work on graphs.
class Callback : public Traceable {
 public:
  explicit Callback(nb::handle object);
  ~Callback() override;

  const HeldObject& object() const { return object_.value(); }
  // For garbage only.
  void clear() { object_.reset(); }

 private:
  std::optional<HeldObject> object_;
};

// For the tp_traverse of the Python tensor whose member `x` is.
int visit_callbacks(const Tensor& x, visitproc visit, void* arg);

using TraceInstance = void (*)(PyObject* self, Tracer& tracer);
void register_holder(traverseproc traverse, TraceInstance trace);
int traverse_holder(PyObject* self, TraceInstance trace, visitproc visit, void* arg);

// The slots of a bound class that holds parts of graphs. `kTrace(instance, tracer)` visits those.
template <class Class, auto kTrace>
nb::type_slots holder_slots() {
  static constexpr TraceInstance kTraceInstance = [](PyObject* self, Tracer& tracer) {
    if (nb::inst_ready(self)) std::invoke(kTrace, *nb::inst_ptr<Class>(self), tracer);
  };
  const traverseproc traverse = [](PyObject* self, visitproc visit, void* arg) {
    return traverse_holder(self, kTraceInstance, visit, arg);
  };
  register_holder(traverse, kTraceInstance);
  static const PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse)}, {}};
  return {slots};
}

}  // namespace oarlock::python
