// Listing the references that the parts of a graph own, for a language's cycle collector. Omitting
// a reference is safe, since its target then counts as used from outside. Listing one twice is not.
#pragma once

#include <functional>
#include <memory>

#include "graph/leaf.h"

namespace oarlock {

class ReferenceVisitor;

// A rule, or the state of a callback, that may hold parts of a graph.
struct ReferenceOwner {
  virtual ~ReferenceOwner() = default;
  virtual void visit_references(ReferenceVisitor& /*visitor*/) const {}
};

// A callback whose state a ReferenceVisitor can find. `call` borrows that state.
template <class Function>
struct StatefulCallback {
  std::shared_ptr<ReferenceOwner> state;
  Function call;

  template <class... Args>
  auto operator()(const Args&... args) const {
    return call(args...);
  }
};

// A Function that calls `body(*state, arguments...)`.
template <class Function, class State, class Body>
Function with_state(std::shared_ptr<State> state, Body body) {
  Function call = [&self = *state, body = std::move(body)](const auto&... args) {
    return body(self, args...);
  };
  return StatefulCallback<Function>{std::move(state), std::move(call)};
}

class ReferenceVisitor {
 public:
  // Each call stands for one reference.
  virtual void visit(TensorImpl& tensor) = 0;
  virtual void visit(Node& node) = 0;
  virtual void visit(GradSlot& slot) = 0;
  virtual void visit(const std::shared_ptr<ReferenceOwner>& state) = 0;

  void visit_edge(const Edge& edge);
  void visit_tensor(const Tensor& x);
  void visit_saved(const SavedValue& saved);
  template <class Signature>
  void visit_callback(const std::function<Signature>& callback) {
    if (const auto* found =
            callback.template target<StatefulCallback<std::function<Signature>>>()) {
      visit(found->state);
    }
  }

  // These visit what their argument owns. No other thread may be changing the graph.
  void visit_references(const TensorImpl& tensor);
  void visit_references(Node& node);
  void visit_references(GradSlot& slot);
  void visit_references(const ReferenceOwner& state) { state.visit_references(*this); }

 protected:
  ~ReferenceVisitor() = default;

 private:
  void visit_extras(const Extras* extras);
};

}  // namespace oarlock
