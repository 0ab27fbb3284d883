#include "autograd/failure.h"

namespace oarlock {

std::string describe_failed(const Node& node) {
  const std::string head = fmt::format("Backward failed at the node '{}'.", node.name());
  const Origin& origin = origin_at(node.origin);
  if (!origin.stack.empty()) {
    return head + (node.leaf ? " Its first use" : " Its forward call") +
           " (most recent call last):" + describe_fully(origin);
  }
  return head + " To see its forward call, set FLAGS_call_stack_level=3 before the forward pass.";
}

}  // namespace oarlock
