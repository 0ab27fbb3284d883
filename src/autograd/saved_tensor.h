#pragma once

#include "autograd/tracing.h"
#include "dispatch/logical_layout.h"
#include "dispatch/node.h"

namespace oarlock {

// A saved value that comes back with its history, for user code.
struct SavedTensor {
  SavedValue value;
  Edge history;
  bool is_row_major = false;  // Logically; the alias that is saved has only the strides in memory.

  static SavedTensor of(const Tensor& x) {
    if (!x.defined()) return {};
    return {SavedValue::of(x), gradient_edge(x), logical_alias(x).is_contiguous()};
  }
  // A leaf that needs a gradient comes back as itself, with its .grad.
  static SavedTensor whole(const Tensor& leaf) { return {SavedValue::unpacked(leaf), {}}; }

  Tensor read(std::string_view reader) const { return read(reader, history); }
  Tensor read(std::string_view reader, Edge edge) const {
    Tensor x = value.read(reader);
    if (!x.defined() || requires_grad(x)) return x;
    x = make_alias(x);
    if (is_row_major && !value.is_packed()) start_alias_group(x);
    if (edge.node) set_history(x, std::move(edge));
    return x;
  }

  void trace(Tracer& tracer) const {
    tracer.visit_saved(value);
    tracer.visit_edge(history);
  }
};

inline bool is_trained_leaf(const Tensor& x) {
  return x.defined() && x.is_leaf() && requires_grad(x);
}

}  // namespace oarlock
