// Element-wise chains with sums or means of their results.
#pragma once

#include <optional>

#include "backends/cpu/reduce/reduce.h"
#include "core/allocator.h"
#include "lazy/fusion.h"

namespace oarlock::cpu {

// A sum's operand as it lies in memory. The middle axis is summed.
struct Sides {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};
// Its length is 1 if the operand has no such form, or the result lies in another order.
Sides sides_of(const Instruction& sum);

char* address_of(const Value& value, const Storage* buffers);

// Takes a sum from the totals of its first pass, [outer, runs, inner], to its result. Make it
// before the chain runs, so that nothing fails once that has written.
class Totals {
 public:
  Totals(const Instruction& sum, const Sides& sides, int64_t runs, const Storage* buffers);

  char* first_pass() const { return scratch_ ? scratch_->data() : result_; }
  void finish() const;

 private:
  const Instruction& sum_;
  Sides sides_;
  int64_t runs_;
  DType dtype_;  // Of the additions.
  char* result_;
  std::optional<Scratch<char>> scratch_;
};

// The last instruction is a sum that the others can_end_with().
std::unique_ptr<FusedKernel> fuse_sum(std::span<const Instruction> instructions,
                                      const std::vector<bool>& is_inner);
// For a group that can_share_a_pass().
std::unique_ptr<FusedKernel> fuse_several_sums(std::span<const Instruction> group,
                                               const std::vector<bool>& is_inner);

}  // namespace oarlock::cpu
