#include "autograd/references.h"

#include "autograd/hooks.h"
#include "oarlock/autograd/saved_tensors.h"

namespace oarlock {

void ReferenceVisitor::visit_edge(const Edge& edge) {
  if (edge.node) visit(*edge.node);
}

void ReferenceVisitor::visit_tensor(const Tensor& x) {
  if (x.defined() && (x.impl().node || x.impl().grad_slot || x.impl().base)) visit(x.impl());
}

void ReferenceVisitor::visit_saved(const SavedValue& saved) {
  if (!saved.is_packed()) return visit_tensor(saved.tensor());
  const TensorImpl& packed = saved.tensor().impl();
  if (packed.unique() && packed.storage->unique()) {
    visit_callback(*static_cast<const UnpackTensor*>(packed.storage->foreign_context));
  }
}

void ReferenceVisitor::visit_extras(const Extras* extras) {
  if (extras == nullptr) return;
  for (const std::shared_ptr<detail::Hook>& hook : hooks_in(*extras)) {
    visit_callback(hook->on_gradient);
    visit_callback(hook->on_reduce);
  }
  if (const auto* rule = dynamic_cast<const ReferenceOwner*>(extras->rule.get()))
    rule->visit_references(*this);
}

void ReferenceVisitor::visit_references(const TensorImpl& tensor) {
  if (tensor.node) visit(*tensor.node);
  if (tensor.grad_slot) visit(*tensor.grad_slot);
  if (tensor.base) visit(*tensor.base);
}

void ReferenceVisitor::visit_references(Node& node) {
  if (node.leaf) visit(*node.leaf);
  for (const NodeInput& input : std::span(node.inputs(), node.input_count)) {
    visit_edge(input.edge);
    visit_saved(input.saved);
  }
  for (int i = 0; i < node.saved_output_count; ++i) visit_saved(node.saved_outputs()[i]);
  visit_extras(node.extras.find());
}

void ReferenceVisitor::visit_references(GradSlot& slot) {
  visit_extras(slot.extras.find());
  const std::lock_guard lock(mutex_of(&slot));
  visit_tensor(slot.grad);
}

}  // namespace oarlock
