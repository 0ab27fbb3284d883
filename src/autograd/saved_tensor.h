// Saving tensors for the user's code: pack hooks, and saved tensors that keep their history.
#pragma once

#include "autograd/hooks.h"
#include "autograd/references.h"
#include "core/locks.h"
#include "dispatch/logical_layout.h"
#include "graph/node.h"
#include "oarlock/autograd/saved_tensors.h"

namespace oarlock {

// Marks a pack hook that the user did not ask for, and so must not notice.
struct HiddenPacker {
  PackTensor pack;

  UnpackTensor operator()(const Tensor& x) const { return pack(x); }
};

// Whether a pack hook of the user's gets what this thread saves.
bool user_packs_saved_values();

inline bool is_trained_leaf(const Tensor& x) {
  return x.defined() && x.is_leaf() && requires_grad(x);
}

// A saved value that comes back with its history, for user code.
struct SavedTensor {
  SavedValue value;
  Edge history;
  bool is_row_major = false;  // Logically; the alias that is saved has only the strides in memory.
  // A leaf that needs a gradient comes back as itself, with its .grad. Under create_graph that
  // .grad gets a graph which may lead here, so the leaf is then dropped, to avoid a reference
  // cycle.
  mutable Tensor leaf = {};

  static SavedTensor of(const Tensor& x) {
    if (!x.defined()) return {};
    return {SavedValue::of(x), gradient_edge(x), logical_alias(x).is_contiguous()};
  }
  static SavedTensor whole(const Tensor& x) {
    return {SavedValue::unpacked(make_alias(x)), gradient_edge(x), logical_alias(x).is_contiguous(),
            BackwardScope::is_creating_graph() ? Tensor() : x};
  }

  Tensor read(std::string_view reader) const { return read(reader, history); }
  Tensor read(std::string_view reader, Edge edge) const {
    Tensor x = value.read(reader);
    if (!x.defined()) return x;
    if (Tensor itself = leaf_for_reader(); is_trained_leaf(itself)) {
      if (itself.impl().storage.get() == x.impl().storage.get() && itself.shape() == x.shape() &&
          itself.impl().offset == x.impl().offset)
        return itself;
    }
    x = make_alias(x);
    if (is_row_major && !value.is_packed()) start_alias_group(x);
    if (edge.node) set_history(x, std::move(edge));
    return x;
  }

  void visit_references(ReferenceVisitor& visitor) const {
    visitor.visit_saved(value);
    visitor.visit_edge(history);
    visitor.visit_tensor(leaf);
  }

  Tensor leaf_for_reader() const {
    const std::lock_guard lock(mutex_of(&leaf));
    return BackwardScope::is_creating_graph() ? std::exchange(leaf, {}) : leaf;
  }
};

}  // namespace oarlock
