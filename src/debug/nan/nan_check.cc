#include "debug/nan/nan_check.h"

#include <cstdio>

#include "core/flags.h"
#include "debug/parameters.h"
#include "debug/statistics.h"
#include "graph/leaf.h"
#include "oarlock/autograd.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/operators.h"

namespace oarlock::debug {
namespace {

enum Level { kRaise, kPrint, kAlsoBeyondHalf, kAlsoFinite };
constexpr double kLargestHalf = 65504;
constexpr const char* kCameIn =
    "Such values came in: from a starting gradient, a hook, an op that was not checked, or a sum "
    "of gradients that overflowed.";

// `list` is separated by commas or spaces.
bool lists(std::string_view list, std::string_view name) {
  while (!list.empty()) {
    const size_t end = std::min(list.find_first_of(", "), list.size());
    if (list.substr(0, end) == name) return true;
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return false;
}

// "log" stands for both directions, and "log_grad" for the backward one.
bool is_exempt(std::string_view op, bool is_backward) {
  const auto is_in = [&](const flags::Text& list) {
    return lists(list.get(), op) || (is_backward && lists(list.get(), std::string(op) + "_grad"));
  };
  return (flags::nan_inf_skipped_ops.is_set() && is_in(flags::nan_inf_skipped_ops)) ||
         (flags::nan_inf_checked_ops.is_set() && !is_in(flags::nan_inf_checked_ops));
}

// Whether nothing would be said of `x`, whatever its statistics.
bool passes_quickly(const Tensor& x) {
  if (!x.defined() || !is_inexact(x.dtype())) return true;
  return flags::check_nan_inf_level < kAlsoBeyondHalf && is_all_finite(x);
}

void print(const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

// In Paddle's form, for the scripts that read it.
std::string precision_line(std::string_view op, std::string_view role, const Statistics& values) {
  const double nan_or_zero = values.nans > 0 ? NAN : 0;
  const double max = nan_or_zero + (values.positive_infs > 0 ? INFINITY : values.max);
  const double min = nan_or_zero + (values.negative_infs > 0 ? -INFINITY : values.min);
  return fmt::format(
      "in [op={}, tensor={}, dtype={}], numel={}, num_nan={}, num_inf={}, num_zero={}, max={:e}, "
      "min={:e}, mean={:e}\n",
      op, role, values.dtype, values.count, values.nans, values.infs(), values.zeros, max, min,
      values.is_finite()      ? values.mean
      : std::isnan(max + min) ? NAN
                              : max + min);
}

// For a tensor that is no alarm.
void mention(std::string_view op, std::string_view role, const Statistics& values) {
  const bool is_beyond_half =
      values.dtype == kFloat32 && std::max(-values.min, values.max) > kLargestHalf;
  if (flags::check_nan_inf_level >= (is_beyond_half ? kAlsoBeyondHalf : kAlsoFinite)) {
    print("[PRECISION] " + precision_line(op, role, values));
  }
}

struct Alarm {
  std::string op;
  std::string direction;
  std::string role;  // Which tensor it is.
  Statistics values;
  Dims first_bad = values.first_bad;
  std::vector<std::pair<std::string, Statistics>> inputs;
  std::string cause;  // Empty if this op made it.
  OriginId origin = 0;
};

void sound(const Alarm& alarm) {
  const Statistics& values = alarm.values;
  std::string report = fmt::format(
      "{} holds NaN or Inf (num_nan={}, num_inf={}, num_zero={}), first at index {}.\n"
      "  Direction: {}{}\n  {}: {}",
      alarm.role, values.nans, values.infs(), values.zeros, alarm.first_bad, alarm.direction,
      describe_briefly(origin_at(alarm.origin)), alarm.role, describe(values));
  for (const auto& [role, input] : alarm.inputs) {
    report += fmt::format("\n  {}: {}", role, describe(input));
  }
  if (!alarm.cause.empty()) report += "\n  " + alarm.cause;
  std::string line = "[PRECISION] [ERROR] " + precision_line(alarm.op, alarm.role, values);
  const bool raises = flags::check_nan_inf_level == kRaise;
  // When it goes on, every later op passes the values on. Those say only where they are.
  if (!raises && alarm.cause.empty()) {
    line += fmt::format("{}: {}\n", alarm.op, report);
  } else if (!raises) {
    const Origin& origin = origin_at(alarm.origin);
    line += fmt::format("  passed on at {}{}{}, first at index {}\n", location_of(origin),
                        origin.layer.empty() ? "" : " in ", origin.layer, alarm.first_bad);
  }
  print(line);
  if (raises) fail(ErrorKind::kPreconditionNotMet, alarm.op, "{}", report);
}

class OpCheck {
 public:
  OpCheck(const OpCall& call, bool overwrites) : call_(call) {
    for (int i = 0; i < call.inputs.size(); ++i) {
      const Tensor& x = call.in(i);
      const bool is_lost =
          x.defined() && (is_written(i) || (overwrites && may_share_memory(x, call.out())));
      inputs_.push_back(is_lost ? clone(x) : x);
    }
  }

  void check_results() const {
    for (int i = 0; i < std::min(call_.outputs.size(), call_.op.first_auxiliary_output); ++i) {
      check(call_.out(i), call_.outputs.size() > 1 ? fmt::format("result {}", i) : "the result",
            {});
    }
    for (int i = 0; i < call_.inputs.size(); ++i) {
      if (is_written(i)) check(call_.in(i), "the new value of " + input_name(i), inputs_[i]);
    }
  }

 private:
  bool is_written(int i) const { return i < kFirstOutputBit && has_axis(call_.op.writes, i); }

  void check(const Tensor& x, const std::string& role, const Tensor& before) const {
    if (passes_quickly(x)) return;
    const Statistics old = statistics_of(before);
    Alarm alarm{
        .op = call_.op.name, .role = role, .values = statistics_of(x), .origin = call_.origin};
    const Statistics& values = alarm.values;
    // A write to a part of a tensor is not to blame for the rest, which may be uninitialised.
    const bool is_no_worse = values.nans <= old.nans && values.infs() <= old.infs();
    if (is_no_worse) return mention(alarm.op, role, values);
    std::vector<Statistics> inputs;
    inputs.reserve(call_.inputs.size());
    for (const Tensor& input : inputs_) inputs.push_back(statistics_of(input));
    const Statistics unexpected = statistics_of(without_deliberate_infs(x, inputs));
    if (unexpected.is_finite()) return mention(alarm.op, role, values);

    alarm.first_bad = unexpected.first_bad;
    alarm.direction = direction(call_.op.writes != 0 ? call_.in(0) : x);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].is_defined) continue;
      alarm.inputs.emplace_back(input_name(static_cast<int>(i)), inputs[i]);
      if (alarm.cause.empty() && inputs[i].nans + inputs[i].positive_infs > 0) {
        alarm.cause = fmt::format(
            "Input {} held such values already: they came with the data, or from an op that was "
            "not checked.",
            i);
      }
    }
    sound(alarm);
  }

  // An Inf that the program wrote as a number is deliberate. So is a -Inf that is only passed on,
  // as by the ops between a mask and its softmax: one that an op made was an alarm there.
  Tensor without_deliberate_infs(Tensor x, const std::vector<Statistics>& inputs) const {
    if (is_complex(x.dtype())) return x;
    for (int i = 0; i < call_.inputs.size(); ++i) {
      const Statistics& values = inputs[i];
      if (values.infs() == 0 || is_complex(values.dtype)) continue;
      const Tensor& input = inputs_[i];
      // masked_fill and assignment make a 0-d tensor of their number.
      const bool is_number =
          input.impl().weak || (call_.op.has(kTakesLiterals) && input.ndim() == 0);
      if (!is_number && values.negative_infs == 0) continue;
      Tensor is_deliberate = is_number ? isinf(x) : x == -INFINITY;
      if (call_.op.kind == OpKind::kElementwise) is_deliberate = is_deliberate & isinf(input);
      x = where(is_deliberate, 0, x);
    }
    return x;
  }

  std::string input_name(int i) const {
    if (!call_.op.has(kOptimizerUpdate)) return fmt::format("input {}", i);
    constexpr std::array kNames = {"the parameter", "the gradient", "the optimizer's settings"};
    return i < std::ssize(kNames) ? kNames[i] : fmt::format("state {}", i - kNames.size());
  }

  static std::string direction(const Tensor& checked) {
    const Activity& activity = current_activity();
    if (activity.kind == Activity::Kind::kForward) return "forward";
    if (activity.parameter == nullptr) return "optimizer step";
    const Tensor& parameter = *activity.parameter;
    const bool is_part =
        checked.ndim() == parameter.ndim() && !(checked.shape() == parameter.shape());
    return "optimizer step of " + describe_leaf(parameter.impl().grad_slot.get()) +
           (is_part ? "; indices count the rows that its sparse gradient lists" : "");
  }

  const OpCall& call_;
  Tensors inputs_;  // With copies of those that the kernel overwrites.
};

// The op that the node stands for, as Paddle names it in this direction.
std::string backward_name(const Node& node) { return fmt::format("{}_grad", node.name()); }

}  // namespace

void run_checked(const OpCall& call, bool overwrites, Work kernel) {
  if (current_activity().kind == Activity::Kind::kBackward || call.op.kind == OpKind::kAllocation ||
      is_exempt(call.op.name, /*is_backward=*/false)) {
    return kernel();
  }
  std::optional<OpCheck> check;
  {
    const HiddenOps hidden;
    const NoGrad no_grad;
    check.emplace(call, overwrites);
  }
  kernel();
  const HiddenOps hidden;
  const NoGrad no_grad;
  check->check_results();
}

NodeCheck::NodeCheck(Node& node, std::span<const Tensor> gradients)
    : node_(node),
      is_exempt_(is_exempt(node.name(), /*is_backward=*/true)),
      incoming_(gradients.begin(), gradients.end()) {
  // A rule may well drop what is wrong with its gradient, but a leaf would keep it.
  if (node.leaf) check_arrival(node, incoming_[0]);
}

void NodeCheck::check_result(int input, const Tensor& gradient) const {
  if (is_exempt_ || passes_quickly(gradient)) return;
  const Node& next = *node_.inputs()[input].edge.node;
  Alarm alarm{.op = backward_name(node_),
              .direction = "backward",
              .role = fmt::format("the gradient of input {}", input),
              .values = statistics_of(gradient),
              .origin = node_.origin};
  if (alarm.values.is_finite()) return mention(alarm.op, alarm.role, alarm.values);
  if (next.leaf) alarm.direction += ", towards " + describe_leaf(next.leaf.get());
  const auto add_saved = [&](const char* role, int i, const SavedValue& saved) {
    if (!saved.tensor().defined() || saved.is_packed()) return;
    alarm.inputs.emplace_back(fmt::format("{} {}", role, i), statistics_of(saved.tensor()));
  };
  for (int i = 0; i < node_.input_count; ++i)
    add_saved("forward input", i, node_.inputs()[i].saved);
  for (int i = 0; i < node_.saved_output_count; ++i)
    add_saved("forward result", i, node_.saved_outputs()[i]);
  for (int i = 0; i < incoming_.size(); ++i) {
    alarm.inputs.emplace_back(fmt::format("incoming gradient {}", i), statistics_of(incoming_[i]));
    if (!alarm.inputs.back().second.is_finite()) alarm.cause = kCameIn;
  }
  sound(alarm);
}

void NodeCheck::check_leaf() const {
  if (is_exempt_) return;
  Tensor stored;
  {
    const std::lock_guard lock(mutex_of(node_.leaf.get()));
    stored = node_.leaf->grad;
  }
  if (is_all_finite(stored) || !is_all_finite(incoming_[0])) return;
  sound({.op = backward_name(node_),
         .direction = "backward, adding to the gradient that earlier passes left",
         .role = "the gradient of " + describe_leaf(node_.leaf.get()),
         .values = statistics_of(stored),
         .inputs = {{"incoming gradient", statistics_of(incoming_[0])}},
         .origin = node_.origin});
}

void check_arrival(Node& node, const Tensor& gradient) {
  if (is_exempt(node.name(), /*is_backward=*/true) || is_all_finite(gradient)) return;
  sound({.op = backward_name(node),
         .direction = "backward",
         .role = node.leaf ? "the gradient of " + describe_leaf(node.leaf.get())
                           : "the incoming gradient",
         .values = statistics_of(gradient),
         .cause = kCameIn,
         .origin = node.origin});
}

void check_step(const char* optimizer, const Tensor& parameter, const Tensor& gradient) {
  if (is_exempt(optimizer, /*is_backward=*/false) || is_all_finite(gradient)) return;
  sound({.op = optimizer,
         .direction = "optimizer step, before any update",
         .role = "the gradient of " + describe_leaf(parameter.impl().grad_slot.get()),
         .values = statistics_of(gradient),
         .inputs = {{"the parameter", statistics_of(parameter)}},
         .origin = current_origin()});
}

}  // namespace oarlock::debug
