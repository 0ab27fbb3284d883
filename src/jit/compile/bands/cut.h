// Loop fusion across kernels. In a narrow network, a row of each value depends only on the same row
// of the values before it, but for sums over all rows, such as a weight's gradient. So a thread can
// take a *band* of rows through many kernels, in its own cache and without waiting for the others.
//
// This file finds such runs of instructions, and kernel.h runs them.
#pragma once

#include <optional>
#include <span>

#include "lazy/kernel_graph.h"

namespace oarlock::jit {

inline constexpr int64_t kBandRows = 128;

// How an instruction runs on one band. Axis 0 is that of the rows.
struct RowCut {
  bool cuts(int i) const { return (inputs & input(i)) != 0; }

  ValueSet inputs = 0;     // Those that are cut. Each band reads the others whole.
  bool sums_rows = false;  // The result is not cut: it is the sum of the bands' results.
};
std::optional<RowCut> row_cut_of(const Instruction& instruction, int64_t rows);

// Of a run that begins with this instruction.
int64_t rows_of(const Instruction& first);

// The bytes from one row to the next; 0 for a value that is not cut.
inline int64_t pitch_of(const Value& value, bool is_cut) {
  return is_cut ? value.geometry.strides[0] * item_size(value.dtype) : 0;
}

// By buffer: the positions of its first and last use.
using Lives = std::vector<std::pair<int, int>>;

class BandFinder {
 public:
  explicit BandFinder(KernelGraph& graph);

  // How many instructions from `start` on run in bands; 0 if that does not pay. Those among them
  // that cannot be cut move behind them. None of these can fail, so no error tells.
  size_t gather_at(size_t start);

 private:
  KernelGraph& graph_;
  Lives lives_;  // Before any instruction moved, which is near enough for an estimate.
  size_t searched_ = 0;
};

}  // namespace oarlock::jit
