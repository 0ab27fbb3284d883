// A chain with sums in its midst, as a loss and its gradient have, in one pass over large operands.
// The elements count as a matrix, and each sum is of its rows, of its columns or of all. The order
// of the additions depends only on the shape, but is not the eager kernel's.
#include <algorithm>
#include <deque>
#include <optional>

#include "backends/cpu/fusion/fused_sum.h"
#include "backends/cpu/fusion/tile_runner.h"
#include "core/allocator.h"
#include "core/parallel.h"

namespace oarlock {
namespace cpu {
namespace {

constexpr int64_t kWindow = kRowRun;  // In elements.

std::vector<Instruction> without_sums(std::span<const Instruction> group) {
  std::vector<Instruction> chain;
  std::ranges::copy_if(group, std::back_inserter(chain), std::not_fn(is_sum));
  return chain;
}

// The length of the matrix's rows, if there is one that suits all sums.
std::optional<int64_t> row_length(std::span<const Instruction> group) {
  std::optional<int64_t> columns;
  for (const Instruction& sum : group) {
    if (!is_sum(sum)) continue;
    const auto [outer, length, inner] = sides_of(sum);
    if (outer == 1 && inner == 1) continue;
    const int64_t own = inner > 1 ? inner : length;
    if ((outer > 1 && inner > 1) || own > kWindow || columns.value_or(own) != own) return {};
    columns = own;
  }
  return columns.value_or(kWindow);
}

class SumsKernel : public FusedKernel {
 public:
  SumsKernel(std::span<const Instruction> group, const std::vector<bool>& is_inner)
      : program_(without_sums(group), is_inner, summed_buffers(group)),
        elements_(group[0].outputs[0].numel()),
        columns_(row_length(group).value_or(kWindow)),
        window_(kWindow / columns_ * columns_),
        windows_per_task_(ceil_div(kRowsPerTask, window_ / columns_)),
        tasks_(ceil_div(elements_, window_ * windows_per_task_)) {
    for (const Instruction& sum : group) {
      if (!is_sum(sum)) continue;
      const int buffer = sum.inputs[0].buffer;
      int window = -1;
      if (is_inner[buffer]) {
        const auto& operands = program_.operands;
        const auto operand = static_cast<int>(
            std::ranges::find(operands, buffer, &MicroProgram::Operand::buffer) - operands.begin());
        window = static_cast<int>(std::ranges::find(diverted_, operand) - diverted_.begin());
        if (window == std::ssize(diverted_)) diverted_.push_back(operand);
      }
      const Sides sides = sides_of(sum);
      const int64_t runs = sides.inner > 1   ? tasks_
                           : sides.outer > 1 ? 1
                                             : ceil_div(elements_, window_);
      sums_.push_back({sum, sides, runs, window});
    }
  }

  void run(const Storage* buffers) const override {
    std::deque<Totals> totals;
    for (const Sum& sum : sums_) totals.emplace_back(sum.instruction, sum.sides, sum.runs, buffers);
    parallel_for(
        tasks_, window_ * windows_per_task_ * program_.work_per_element(),
        [&](int64_t begin, int64_t end) {
          TileRunner runner(program_, buffers);
          alignas(64) std::array<char, kMostSums * kWindowBytes> memory;
          std::array<TileRunner::Diversion, kMostSums> windows = {};
          for (size_t i = 0; i < diverted_.size(); ++i) {
            windows[i] = {diverted_[i], &memory[i * kWindowBytes]};
          }
          const int64_t last = std::min(elements_, end * windows_per_task_ * window_);
          for (int64_t at = begin * windows_per_task_ * window_; at < last; at += window_) {
            const int64_t count = std::min(window_, last - at);
            runner.run(at, at + count, std::span(windows).first(diverted_.size()));
            for (size_t i = 0; i < sums_.size(); ++i) {
              const Sum& sum = sums_[i];
              const Value& terms = sum.instruction.inputs[0];
              fold(sum, at, count,
                   sum.window >= 0 ? windows[sum.window].window
                                   : address_of(terms, buffers) + at * item_size(terms.dtype),
                   totals[i].first_pass());
            }
          }
        });
    for (Totals& each : totals) each.finish();
  }

  static constexpr int64_t kMostSums = 4;

 private:
  static constexpr int64_t kRowsPerTask = 16;
  static constexpr int64_t kWindowBytes = kWindow * sizeof(double) + 64;

  struct Sum {
    Instruction instruction;
    Sides sides;
    int64_t runs;  // That the first pass leaves of each result.
    int window;    // Where its terms are, if they have no memory.
  };

  static std::vector<int> summed_buffers(std::span<const Instruction> group) {
    std::vector<int> buffers;
    for (const Instruction& sum : group) {
      if (is_sum(sum)) buffers.push_back(sum.inputs[0].buffer);
    }
    return buffers;
  }

  void fold(const Sum& sum, int64_t first, int64_t count, const char* terms, char* totals) const {
    const DType dtype = sum.instruction.inputs[0].dtype;
    const auto total = [&](int64_t index) { return totals + index * item_size(dtype); };
    const int64_t rows = count / columns_;
    const int64_t window = first / window_;
    if (sum.sides.inner > 1) {
      sum_pass(dtype)({terms, total(window / windows_per_task_ * columns_), 1, rows, columns_, rows,
                       window % windows_per_task_ != 0});
    } else if (sum.sides.outer > 1) {
      sum_pass(dtype)({terms, total(first / columns_), rows, columns_, 1, kRowRun});
    } else {
      sum_pass(dtype)({terms, total(window), 1, count, 1, kRowRun});
    }
  }

  MicroProgram program_;
  int64_t elements_;
  int64_t columns_;
  int64_t window_;  // Whole rows.
  int64_t windows_per_task_;
  int64_t tasks_;
  std::vector<int> diverted_;  // Operands.
  std::vector<Sum> sums_;
};

}  // namespace

std::unique_ptr<FusedKernel> fuse_several_sums(std::span<const Instruction> group,
                                               const std::vector<bool>& is_inner) {
  return std::make_unique<SumsKernel>(group, is_inner);
}

}  // namespace cpu

bool can_share_a_pass(std::span<const Instruction> group) {
  constexpr int64_t kFewestElements = 1 << 18;
  if (group[0].outputs[0].numel() < kFewestElements ||
      std::ranges::count_if(group, is_sum) > cpu::SumsKernel::kMostSums) {
    return false;
  }
  const std::vector<Instruction> chain = cpu::without_sums(group);
  if (fusable_prefix(chain) < chain.size()) return false;
  size_t before = 0;
  for (const Instruction& sum : group) {
    if (!is_sum(sum)) {
      ++before;
      continue;
    }
    bool fits = can_end_with(std::span(chain).first(before), sum) && !is_half(sum.inputs[0].dtype);
    for (const Instruction& later : std::span(&sum + 1, std::to_address(group.end()))) {
      later.for_each_use([&](const Value& value, bool is_output) {
        fits &= value.buffer != sum.outputs[0].buffer &&
                !(is_output && value.buffer == sum.inputs[0].buffer);
      });
    }
    if (!fits) return false;
  }
  return cpu::row_length(group).has_value();
}

}  // namespace oarlock
