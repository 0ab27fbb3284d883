#include "jit/compile/fusion_groups.h"

#include <algorithm>

#include "core/upcalls.h"
#include "jit/compile/bands/cut.h"
#include "lazy/fusion.h"

namespace oarlock::jit {
namespace {

using Instructions = std::span<Instruction>;

class Grouper {
 public:
  explicit Grouper(const KernelGraph& graph) : graph_(graph), uses_(graph.use_counts()) {}

  FusionGroup first_launch(Instructions rest) {
    if (!rest[0].place.is_cpu()) {
      const size_t count = fusable_device_prefix(rest, graph_.buffers);
      return {rest.first(std::max<size_t>(count, 1)),
              count > 0 ? FusionGroup::Kind::kChain : FusionGroup::Kind::kCall};
    }
    if (const size_t count = chain_length(rest); count > 0) {
      return {rest.first(bring_up_sum(rest, count) ? past_more_sums(rest, count + 1) : count),
              FusionGroup::Kind::kChain};
    }
    if (takes_epilogue(rest[0]) && is_on_host(rest[0])) {
      const Instructions group = rest.first(1 + chain_length(rest.subspan(1)));
      if (group.size() > 1 && can_work_in_place(group)) {
        work_in_place(group);
        return {group, FusionGroup::Kind::kProduct};
      }
    }
    return {rest.first(1), FusionGroup::Kind::kCall};
  }

 private:
  void count_uses(std::span<const Instruction> instructions, int step) {
    for (const Instruction& instruction : instructions) {
      instruction.for_each_use(
          [&](const Value& value, bool /*is_output*/) { uses_[value.buffer] += step; });
    }
  }

  bool is_on_host(const Instruction& instruction) const {
    return std::ranges::all_of(instruction.inputs, [&](const Value& value) {
      return !value.defined() || graph_.buffers[value.buffer].place.is_cpu();
    });
  }

  size_t chain_length(Instructions rest) const {
    const Instructions fusable = rest.first(fusable_prefix(rest));
    return std::ranges::find_if_not(fusable, [&](const Instruction& x) { return is_on_host(x); }) -
           fusable.begin();
  }

  // Hoists a sum up to the chain that makes its operand: a bias's gradient comes after the products
  // for the other gradients. It crosses only instructions that cannot fail, and only if its result
  // is small, since that then lives longer.
  bool bring_up_sum(Instructions rest, size_t count) const {
    constexpr size_t kMostPassed = 3;
    constexpr int64_t kFewestTerms = 8;
    const Instructions next = rest.subspan(count, std::min(kMostPassed + 1, rest.size() - count));
    for (auto sum = next.begin(); sum != next.end() && !sum->may_fail; ++sum) {
      if (!can_end_with(rest.first(count), *sum)) continue;
      bool can_move =
          sum == next.begin() || sum->outputs[0].numel() * kFewestTerms <= sum->inputs[0].numel();
      for (const Instruction& passed : std::span(next.begin(), sum)) {
        passed.for_each_write(
            [&](const Value& value) { can_move &= value.buffer != sum->inputs[0].buffer; });
      }
      if (can_move) std::rotate(next.begin(), sum, sum + 1);
      return can_move;
    }
    return false;
  }

  // The first `count` instructions end with a sum. Returns how many can run in one pass with them.
  size_t past_more_sums(Instructions rest, size_t count) const {
    while (count < rest.size()) {
      const size_t more = is_sum(rest[count]) ? 1 : chain_length(rest.subspan(count));
      if (more == 0 || !can_share_a_pass(rest.first(count + more))) break;
      count += more;
    }
    return count;
  }

  // Whether only the last result outlives the group, and is new and laid out like the product. The
  // group then needs no more memory than the product alone.
  bool can_work_in_place(Instructions group) {
    const Value& product = group[0].outputs[0];
    const Value& result = group.back().outputs[0];
    bool fits = product.dtype == result.dtype && product.numel() == result.numel() &&
                product.is_contiguous() && product.geometry.offset == 0 && result.is_contiguous() &&
                result.geometry.offset == 0 && group[1].outputs[0].is_contiguous();
    count_uses(group, -1);
    for (const Instruction& instruction : group) {
      const int made = instruction.outputs[0].buffer;
      const bool ends_here =
          uses_[made] == 0 && graph_.buffers[made].kind == Buffer::Kind::kTemporary;
      fits &= !instruction.overwrites && (ends_here || &instruction == &group.back());
      for (const Value& value : instruction.inputs) {
        fits &= value.buffer != product.buffer || value.lies_like(result);
      }
    }
    count_uses(group, 1);
    return fits;
  }

  static void work_in_place(Instructions group) {
    const int result = group.back().outputs[0].buffer;
    const int product = std::exchange(group[0].outputs[0].buffer, result);
    for (Instruction& instruction : group) {
      for (Value& value : instruction.inputs) {
        if (value.buffer == product) value.buffer = result;
      }
    }
    group.back().overwrites = true;
  }

  const KernelGraph& graph_;
  std::vector<int> uses_;  // By buffer, in the whole graph.
};

}  // namespace

std::vector<FusionGroup> group_for_fusion(KernelGraph& graph, bool makes_bands) {
  Grouper grouper(graph);
  std::vector<FusionGroup> groups;
  std::optional<BandFinder> bands;
  if (makes_bands) bands.emplace(graph);
  for (Instructions rest(graph.instructions); !rest.empty();) {
    const size_t banded = bands ? bands->gather_at(graph.instructions.size() - rest.size()) : 0;
    groups.push_back(banded > 0 ? FusionGroup{rest.first(banded), FusionGroup::Kind::kBands}
                                : grouper.first_launch(rest));
    rest = rest.subspan(groups.back().instructions.size());
  }
  return groups;
}

}  // namespace oarlock::jit
