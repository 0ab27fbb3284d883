// Listing the references that the parts of a graph own, for a language's cycle collector. Leaving
// one out is safe: its target then counts as used from outside. Listing one too many is not.
#pragma once

#include <functional>
#include <memory>

#include "graph/node.h"

namespace oarlock {

class Tracer;

// A rule, or the state of a callback.
struct Traceable {
  virtual ~Traceable() = default;
  virtual void trace(Tracer& /*tracer*/) const {}
};

// A callback whose state a Tracer can find. `call` borrows that state.
template <class Function>
struct Traced {
  std::shared_ptr<Traceable> state;
  Function call;

  template <class... Args>
  auto operator()(const Args&... args) const {
    return call(args...);
  }
};

// A Function that calls `body(*state, arguments...)`.
template <class Function, class State, class Body>
Function traced(std::shared_ptr<State> state, Body body) {
  Function call = [&self = *state, body = std::move(body)](const auto&... args) {
    return body(self, args...);
  };
  return Traced<Function>{std::move(state), std::move(call)};
}

class Tracer {
 public:
  // Each call stands for one reference.
  virtual void visit(TensorImpl& tensor) = 0;
  virtual void visit(Node& node) = 0;
  virtual void visit(GradSlot& slot) = 0;
  virtual void visit(const std::shared_ptr<Traceable>& state) = 0;

  void visit_edge(const Edge& edge);
  void visit_tensor(const Tensor& x);
  void visit_saved(const SavedValue& saved);
  template <class Signature>
  void visit_callback(const std::function<Signature>& callback) {
    if (const auto* found = callback.template target<Traced<std::function<Signature>>>()) {
      visit(found->state);
    }
  }

  // These visit what their argument owns. No other thread may be changing the graph.
  void trace(const TensorImpl& tensor);
  void trace(Node& node);
  void trace(GradSlot& slot);
  void trace(const Traceable& state) { state.trace(*this); }

 protected:
  ~Tracer() = default;

 private:
  void visit_extras(const Extras* extras);
};

}  // namespace oarlock
