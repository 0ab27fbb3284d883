#include "jit/backward/collapse.h"

#include "graph/leaf.h"

#include <algorithm>
#include <bit>
#include <queue>

namespace oarlock::jit {
namespace {

// One bit for each node that a handle points to.
using RootSet = uint64_t;

bool is_plain(const SavedValue& saved) {
  const Tensor& x = saved.tensor();
  return !x.defined() ||
         (!saved.is_packed() && !x.impl().node && x.inplace_version() == saved.version());
}

bool can_join_region(Node& node) {
  const auto is_ordinary = [](const NodeInput& input) {
    return is_plain(input.saved) && !(input.edge.node && input.edge.node->takes_any_dtype);
  };
  return node.extras.find() == nullptr && node.users == 0 &&
         std::ranges::all_of(std::span(node.inputs(), node.input_count), is_ordinary) &&
         std::ranges::all_of(std::span(node.saved_outputs(), node.saved_output_count), is_plain);
}

// The accumulator of a leaf that is gone and has no hook: nobody could see its gradient.
bool is_unobserved(const Node& node) {
  return node.leaf && node.leaf->orphaned && node.leaf->extras.find() == nullptr;
}

class Collapse {
 public:
  Collapse(const std::vector<Tensor>& handles, uint64_t start, bool device_graph)
      : handles_(handles), start_(start), device_graph_(device_graph) {
    find_members();
    find_outputs();
  }

  std::vector<Ref<Node>> run(BoundedCache<Region>& regions) {
    // Ranks match collectives by their order, which only a single node is sure to keep.
    if (has_collective_ && (groups_.size() > 1 || has_outsider_)) return {};
    // Every root that reaches a node reaches its inputs, so ordering by root count is topological.
    std::vector<Group*> order;
    order.reserve(groups_.size());
    for (Group& group : groups_) order.push_back(&group);
    std::ranges::stable_sort(order, {}, [](Group* group) { return -std::popcount(group->roots); });
    std::vector<Ref<Node>> nodes;
    nodes.reserve(order.size());
    for (Group* group : order) nodes.push_back(group->node = build(*group, regions));

    std::vector<Edge> histories;
    histories.reserve(handles_.size());
    for (const Tensor& x : handles_) histories.push_back(translate({x.impl().node, x.impl().slot}));
    for (size_t i = 0; i < handles_.size(); ++i) {
      TensorImpl& impl = handles_[i].impl();
      impl.node = std::move(histories[i].node);
      impl.slot = histories[i].slot;
      if (impl.base && impl.base->node) impl.base_sequence = impl.base->node->sequence;
    }
    return nodes;
  }

 private:
  struct Member {
    Node* node;
    int group;
    int position = 0;  // In its region.
  };
  struct Group {
    RootSet roots;
    std::vector<int> members;  // Newest first.
    std::vector<std::pair<const Node*, uint32_t>> outputs;
    Ref<Node> node;
  };

  void find_members() {
    struct Arrival {
      uint64_t sequence;
      Node* node;
      RootSet roots;
      bool operator<(const Arrival& other) const { return sequence < other.sequence; }
    };
    std::priority_queue<Arrival> queue;
    const auto arrive = [&](const Ref<Node>& node, RootSet roots) {
      if (node && node->sequence > start_ && !node->leaf)
        queue.push({node->sequence, node.get(), roots});
    };
    std::vector<const Node*> roots;
    for (const Tensor& x : handles_) {
      const size_t bit = std::ranges::find(roots, x.impl().node.get()) - roots.begin();
      if (!x.impl().node || bit >= 64) continue;
      if (bit == roots.size()) roots.push_back(x.impl().node.get());
      arrive(x.impl().node, RootSet{1} << bit);
    }
    while (!queue.empty()) {
      Node& node = *queue.top().node;
      RootSet reach = 0;
      uint32_t references = 0;
      for (; !queue.empty() && queue.top().node == &node; queue.pop(), ++references) {
        reach |= queue.top().roots;
      }
      if (node.references != references || !can_join_region(node)) {
        has_outsider_ = true;
        continue;
      }
      has_collective_ |= node.op->kind == OpKind::kCollective;
      add_member(node, reach);
      for (int i = 0; i < node.input_count; ++i) arrive(node.inputs()[i].edge.node, reach);
    }
  }

  void add_member(Node& node, RootSet roots) {
    const size_t group = std::ranges::find(groups_, roots, &Group::roots) - groups_.begin();
    if (group == groups_.size()) groups_.push_back({roots});
    node.hint.store(members_.size(), std::memory_order_relaxed);
    groups_[group].members.push_back(static_cast<int>(members_.size()));
    members_.push_back({&node, static_cast<int>(group)});
  }

  const Member* member_of(const Node* node) const {
    if (node == nullptr) return nullptr;
    const uint32_t index = node->hint.load(std::memory_order_relaxed);
    return index < members_.size() && members_[index].node == node ? &members_[index] : nullptr;
  }

  // The group's output that stands for this output of a member. It is added on first use.
  uint32_t output_of(const Member& member, uint32_t slot) {
    auto& outputs = groups_[member.group].outputs;
    const std::pair<const Node*, uint32_t> output{member.node, slot};
    const size_t index = std::ranges::find(outputs, output) - outputs.begin();
    if (index == outputs.size()) outputs.push_back(output);
    return index;
  }

  void find_outputs() {
    for (const Tensor& x : handles_) {
      if (const Member* member = member_of(x.impl().node.get())) output_of(*member, x.impl().slot);
    }
    if (groups_.size() == 1) return;
    for (const Member& member : members_) {
      for (const NodeInput& input : std::span(member.node->inputs(), member.node->input_count)) {
        const Member* source = member_of(input.edge.node.get());
        if (source != nullptr && source->group != member.group) output_of(*source, input.edge.slot);
      }
    }
  }

  Edge translate(Edge edge) {
    const Member* member = member_of(edge.node.get());
    if (member == nullptr) return edge;
    return {groups_[member->group].node, output_of(*member, edge.slot)};
  }

  Ref<Node> build(const Group& group, BoundedCache<Region>& regions) {
    rule_ = std::make_unique<RegionRule>();
    outer_inputs_.clear();
    numbers_.clear();
    cells_.assign(1, static_cast<int64_t>(group.members.size()));
    cells_.reserve(group.members.size() * 32);
    for (int position = 0; position < static_cast<int>(group.members.size()); ++position) {
      Member& member = members_[group.members.rbegin()[position]];
      member.position = position;
      put_node(member);
    }
    for (const auto& [node, slot] : group.outputs) {
      cells_.insert(cells_.end(), {member_of(node)->position, slot});
    }
    rule_->region = regions.find(cells_);
    if (!rule_->region) {
      rule_->region = std::make_shared<Region>(cells_, device_graph_);
      regions.insert(cells_, rule_->region);
    }
    return make_region_node(std::move(rule_), outer_inputs_,
                            static_cast<int>(group.outputs.size()));
  }

  void put_node(const Member& member) {
    Node& node = *member.node;
    put(cells_, node.op);
    put(cells_, Attrs(node.attr_cells(), node.attr_count));
    cells_.insert(cells_.end(),
                  {node.input_count, node.saved_output_count, node.output_count, node.origin});
    for (const NodeInput& input : std::span(node.inputs(), node.input_count)) {
      const Member* source = member_of(input.edge.node.get());
      if (source != nullptr && source->group == member.group) {
        cells_.insert(cells_.end(), {source->position, input.edge.slot});
      } else if (input.edge.node && !is_unobserved(*input.edge.node)) {
        cells_.insert(cells_.end(), {Region::kOuterEdge, outer_number(input)});
      } else {
        cells_.insert(cells_.end(), {Region::kNoEdge, 0});
      }
      put_form(cells_, input);
      put_saved(input.saved);
    }
    for (int i = 0; i < node.saved_output_count; ++i) put_saved(node.saved_outputs()[i]);
  }

  // Numbers an edge that leaves the region. Of a node with several outputs, only one slot is
  // deduplicated; the rest get an edge per use, which is harmless.
  int outer_number(const NodeInput& input) {
    Edge edge = translate(input.edge);
    int& number = numbers_[input.edge.node.get()];
    if (number == PointerIndex::kMissing || outer_inputs_[number].edge.slot != edge.slot) {
      number = static_cast<int>(outer_inputs_.size());
      outer_inputs_.push_back({std::move(edge), {}, input.dtype, input.place, input.shape});
    }
    return number;
  }

  void put_saved(const SavedValue& saved) {
    if (!saved.tensor().defined()) return put_absent_value(cells_);
    const TensorImpl& x = saved.tensor().impl();
    std::vector<Kept>& kept = rule_->kept;
    int& number = numbers_[x.storage.get()];
    if (number == PointerIndex::kMissing) {
      number = static_cast<int>(kept.size());
      kept.push_back({{x.storage, byte_offset_of(x)}, saved.version()});
    }
    put(cells_, x, number, kept[number].binding.byte_offset);
    cells_.push_back(x.place.id * 2 + (x.weak ? 1 : 0));
  }

  const std::vector<Tensor>& handles_;
  uint64_t start_;
  bool device_graph_;
  std::vector<Member> members_;
  std::vector<Group> groups_;
  bool has_collective_ = false;
  bool has_outsider_ = false;  // A new node that stays as it is.

  // Of the region that is being built.
  Cells cells_;
  std::unique_ptr<RegionRule> rule_;
  std::vector<NodeInput> outer_inputs_;
  PointerIndex numbers_;  // Of outer nodes and of kept storages.
};

}  // namespace

std::vector<Tensor> handles_of(const std::vector<Tensor>& results) {
  std::vector<Tensor> handles;
  PointerIndex seen;
  const auto add = [&](const Tensor& x) {
    if (std::exchange(seen[&x.impl()], 0) == PointerIndex::kMissing) handles.push_back(x);
  };
  for (const Tensor& x : results) {
    if (!x.defined()) continue;
    requires_grad(x);  // Brings a view's history up to date.
    Ref<TensorImpl>& base = x.impl().base;
    if (base && base->unique()) base = {};
    if (base) add(Tensor(base));
    add(x);
  }
  return handles;
}

std::vector<Ref<Node>> collapse(const std::vector<Tensor>& handles, uint64_t start,
                                BoundedCache<Region>& regions, bool device_graph) {
  const auto is_new = [&](const Tensor& x) {
    return x.impl().node && x.impl().node->sequence > start;
  };
  if (std::ranges::none_of(handles, is_new)) return {};
  return Collapse(handles, start, device_graph).run(regions);
}

}  // namespace oarlock::jit
