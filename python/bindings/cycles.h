// Letting Python's collector free cycles that pass through a graph.
#pragma once

#include <optional>

#include "autograd/tracing.h"
#include "interpreter.h"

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

// For the tp_traverse of a Python object of which `x` is a member.
int visit_callbacks(const Tensor& x, visitproc visit, void* arg);

}  // namespace oarlock::python
