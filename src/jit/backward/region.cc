#include "jit/backward/region.h"

#include <algorithm>

#include "autograd/accumulate.h"
#include "dispatch/mode.h"
#include "graph/vjp.h"
#include "oarlock/autograd.h"

namespace oarlock::jit {
namespace {

// The nodes of a region, made anew on the values of one call.
class Subgraph {
 public:
  Subgraph(const Cells& cells, const Vjp& outer, const std::vector<Kept>& kept)
      : outer_(outer), kept_(kept), reader_(cells), members_(reader_.number()) {
    for (Member& member : members_) read(member);
    for (uint32_t output = 0; !reader_.done(); ++output) {
      Member& member = members_[reader_.number()];
      const int slot = reader_.index();
      member.gradients[slot] = outer.g(static_cast<int>(output));
      if (outer.creates_graph()) lead_to_outer_node(*member.node, slot, output);
    }
  }

  // The gradient of each input of the region node.
  std::vector<Tensor> run() {
    std::vector<Tensor> totals(outer_.input_count());
    for (; !members_.empty(); members_.pop_back()) {
      Member& member = members_.back();
      if (!member.leads_to_need || std::ranges::none_of(member.gradients, &Tensor::defined))
        continue;
      Node& node = *member.node;
      std::optional<RuleScope> scope;
      if (is_on(kOpTools)) scope.emplace(&node);
      Tensors results(node.input_count);
      Vjp context(node, member.gradients.data(), member.needed.data(), results.data(),
                  outer_.creates_graph());
      node.op->vjp(context);
      member.gradients.clear();
      for (int i = 0; i < node.input_count; ++i) {
        if (!member.needed[i] || !results[i].defined()) continue;
        const NodeInput& input = node.inputs()[i];
        const auto [source, slot] = member.sources[i];
        add_gradient(source >= 0 ? members_[source].gradients[slot] : totals[slot],
                     conform(std::move(results[i]), input.shape, input.dtype, input.place));
      }
    }
    return totals;
  }

 private:
  struct Member {
    Ref<Node> node;
    SmallVector<std::pair<int, int>, 4> sources;
    SmallVector<bool, 8> needed;
    bool leads_to_need = false;
    SmallVector<Tensor, 1> gradients;
  };

  void read(Member& member) {
    const OpDef* op = reader_.op();
    const Dims attrs = reader_.list();
    const int inputs = reader_.index();
    member.node = make_node(inputs, reader_.index(), attrs);
    Node& node = *member.node;
    node.op = op;
    node.output_count = reader_.index();
    node.origin = static_cast<OriginId>(reader_.number());
    member.gradients.resize(node.output_count);
    for (NodeInput& input : std::span(node.inputs(), inputs)) {
      const int source = reader_.index();
      const int slot = reader_.index();
      member.sources.push_back({source, slot});
      if (source >= 0) input.edge = {members_[source].node, static_cast<uint32_t>(slot)};
      if (source == Region::kOuterEdge) input.edge = outer_.node().inputs()[slot].edge;
      member.needed.push_back(source >= 0 ? members_[source].leads_to_need
                                          : source == Region::kOuterEdge && outer_.needs(slot));
      member.leads_to_need |= member.needed.back();
      read_form(reader_, input);
      input.saved = read_saved();
    }
    for (SavedValue& saved : std::span(node.saved_outputs(), node.saved_output_count)) {
      saved = read_saved();
    }
    node.sequence = next_sequence();
  }

  SavedValue read_saved() {
    const Value value = reader_.value();
    if (!value.defined()) return {};
    const Kept& kept = kept_[value.buffer];
    Tensor x = make_tensor(value, kept.binding);
    x.impl().weak = reader_.number() % 2 != 0;
    return SavedValue::unpacked(std::move(x), kept.version);
  }

  // A recorded gradient that reads an output must depend on the tensor that the caller holds.
  void lead_to_outer_node(Node& node, int slot, uint32_t output) const {
    if (slot >= node.saved_output_count) return;
    if (const Tensor& saved = node.saved_outputs()[slot].tensor(); saved.defined()) {
      set_history(saved, {Ref<Node>::share(&outer_.node()), output});
    }
  }

  const Vjp& outer_;
  const std::vector<Kept>& kept_;
  CellReader reader_;
  std::vector<Member> members_;
};

// Leaves the compiled segment as the only owner of its inputs, so that it frees each after its last
// use, as the separate nodes would have.
void let_go(Vjp& c, std::vector<Kept>& kept) {
  for (int i = 0; i < c.node().output_count; ++i) c.take_g(i);
  uint32_t only_this_pass = 1;
  if (c.frees_node && c.node().users.compare_exchange_strong(only_this_pass, 1 | Node::kReleased)) {
    kept.clear();
  }
}

}  // namespace

class Region::BackwardContext : public LazyContext {
 public:
  BackwardContext(Routine& routine, size_t variable_inputs, bool device_graph)
      : routine_(routine), variable_inputs_(variable_inputs), device_graph_(device_graph) {}

  void note_effect(std::string_view /*reason*/) override { is_repeatable_ = false; }

  void run(Segment& segment, std::string_view reason) override {
    if (!reason.empty()) is_repeatable_ = false;
    if (!is_repeatable_) {
      return CompiledSegment(decode_segment(segment.key)).run(segment.inputs, segment.results);
    }
    // Any other input is a number that a rule made.
    routine_ = Routine(segment, device_graph_);
    std::vector<bool> is_constant(routine_.inputs.size(), true);
    std::fill_n(is_constant.begin(), variable_inputs_, false);
    std::fill_n(routine_.inputs.begin(), variable_inputs_, Binding{});
    routine_.compile(is_constant);
    routine_.compiled->run(segment.inputs, segment.results);
  }

 private:
  Routine& routine_;
  size_t variable_inputs_;
  bool device_graph_;
  std::atomic<bool> is_repeatable_ = true;
};

std::vector<Tensor> Region::run_rules(const Vjp& c, const std::vector<Kept>& kept) const {
  return Subgraph(cells_, c, kept).run();
}

std::vector<Tensor> Region::record_rules(Vjp& c, std::vector<Kept>& kept,
                                         std::vector<Binding> inputs, Backward& backward) const {
  BackwardContext lazy(backward.routine, inputs.size(), device_graph_);
  const OpQueue::Scope scope(lazy);
  OpQueue& queue = *lazy.queue;
  for (const Binding& input : inputs) queue.locate(input.storage, input.byte_offset);
  std::vector<Tensor> gradients = run_rules(c, kept);
  for (const Tensor& gradient : gradients) {
    if (gradient.defined() && gradient.is_selected_rows()) {
      lazy.note_effect({});
    } else {
      const int buffer = put_located(backward.gradients, gradient, queue);
      if (gradient.defined() && buffer >= 0) backward.passed_on.push_back(buffer);
    }
  }
  inputs.clear();
  let_go(c, kept);
  queue.flush({});
  return gradients;
}

void Region::run(Vjp& c, std::vector<Kept>& kept) const {
  const auto deliver = [&](std::vector<Tensor> gradients) {
    for (int i = 0; i < c.input_count(); ++i) c.set(i, std::move(gradients[i]));
  };
  // If a saved value was overwritten, run the rules: only they know whether they read it, and which
  // op to name in the error.
  const bool is_changed = std::ranges::any_of(
      kept, [](const Kept& value) { return value.binding.storage->version != value.version; });
  if (is_changed || c.creates_graph() || !ModeStack::allows_replay()) {
    return deliver(run_rules(c, kept));
  }

  std::vector<Binding> inputs;
  inputs.reserve(kept.size() + c.node().output_count);
  for (const Kept& value : kept) inputs.push_back(value.binding);
  Cells key;
  ModeStack::append_keys(key);
  for (int i = 0; i < c.input_count(); ++i) key.push_back(c.needs(i) ? 1 : 0);
  for (int i = 0; i < c.node().output_count; ++i) put_bound(key, c.g(i), inputs);

  const std::shared_ptr<const Backward> backward = backwards_.find(key);
  if (!backward) {
    auto recorded = std::make_shared<Backward>();
    deliver(record_rules(c, kept, std::move(inputs), *recorded));
    return backwards_.insert(std::move(key), std::move(recorded));
  }
  if (!backward->routine.compiled) return deliver(run_rules(c, kept));
  Frame frame(backward->routine);
  std::ranges::move(inputs, frame.inputs.begin());
  SmallVector<Ref<Storage>, 4> held;
  for (const int port : backward->passed_on) held.push_back(frame.inputs[port].storage);
  let_go(c, kept);
  frame.run();
  CellReader reader(backward->gradients);
  for (int i = 0; i < c.input_count(); ++i) c.set(i, frame.tensor(reader.value()));
}

void put_form(Cells& cells, const NodeInput& input) {
  cells.push_back(static_cast<int>(input.dtype) << 8 | input.place.id);
  put(cells, input.shape);
}

void read_form(CellReader& reader, NodeInput& input) {
  const int64_t cell = reader.number();
  input.dtype = static_cast<DType>(cell >> 8);
  input.place = {static_cast<uint8_t>(cell)};
  input.shape = reader.list();
}

Ref<Node> make_region_node(std::unique_ptr<RegionRule> rule, std::span<NodeInput> inputs,
                           int output_count) {
  Ref<Node> node = make_node(static_cast<int>(inputs.size()), 0, {});
  std::ranges::move(inputs, node->inputs());
  finish_node(*node, "program", std::move(rule), output_count);
  return node;
}

const RegionRule& region_rule_of(const Node& node) {
  return static_cast<const RegionRule&>(*node.extras.find()->rule);
}

}  // namespace oarlock::jit
