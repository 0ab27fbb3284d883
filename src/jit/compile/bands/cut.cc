#include "jit/compile/bands/cut.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/upcalls.h"
#include "op/attrs/indexing.h"
#include "op/attrs/linalg.h"
#include "op/attrs/reduction.h"
#include "op/kernel.h"

namespace oarlock::jit {
namespace {

const OpHandle kIndex("index");
const OpHandle kSum("sum");

// Beyond these, a band's values or the weights would not stay in the second-level cache.
constexpr int64_t kMostColumns = 256;
constexpr int64_t kMostWeights = 1 << 14;

bool has_rows(const Value& value, int64_t rows) {
  return !value.geometry.shape.empty() && value.geometry.shape[0] == rows && value.numel() > 0 &&
         value.numel() / rows <= kMostColumns;
}

std::optional<RowCut> if_summable(const Instruction& instruction, ValueSet inputs) {
  const bool has_bias = instruction.inputs.size() > 2 && instruction.inputs[2].defined();
  const Value& sum = instruction.outputs[0];
  if (has_bias || instruction.overwrites || !sum.is_contiguous() || sum.numel() > kMostWeights) {
    return std::nullopt;
  }
  return RowCut{inputs, true};
}

std::optional<RowCut> cut_of_product(const Instruction& product, int64_t rows) {
  const Value& x = product.inputs[0];
  const Value& y = product.inputs[1];
  const MatmulAttrs attrs = product_attrs(product.attrs);
  if (x.geometry.shape.size() != 2 || y.geometry.shape.size() != 2 || !has_rows(x, rows)) {
    return std::nullopt;
  }
  if (attrs.transpose_x != 0) {
    if (attrs.transpose_y != 0 || !has_rows(y, rows)) return std::nullopt;
    return if_summable(product, input(0) | input(1));
  }
  if (y.numel() > kMostWeights || !has_rows(product.outputs[0], rows)) return std::nullopt;
  return RowCut{input(0)};
}

// What the run so far does with each buffer, and what the instructions that it passes do.
class Uses {
 public:
  // False, changing nothing, if one band could see what another writes, or an order would change.
  bool add_banded(const Instruction& instruction, const RowCut& cut) {
    SmallVector<std::pair<int, Use>, 8> changed;
    const auto use_of = [&](const Value& value) -> Use& {
      const auto found = std::ranges::find(changed, value.buffer, &std::pair<int, Use>::first);
      if (found != changed.end()) return found->second;
      changed.push_back({value.buffer, uses_[value.buffer]});
      return changed.back().second;
    };
    for (int i = 0; i < std::ssize(instruction.inputs); ++i) {
      const Value& value = instruction.inputs[i];
      if (value.defined()) use_of(value).add(value, cut.cuts(i));
    }
    Use& result = use_of(instruction.outputs[0]);
    if (result.is_read_later || (cut.sums_rows && result.pitch)) return false;
    if (!cut.sums_rows) result.add(instruction.outputs[0], true);
    result.is_written = true;
    for (const auto& [buffer, use] : changed) {
      if (use.is_written_later || (use.is_written && use.pitch == 0)) return false;
    }
    result.is_written_later = cut.sums_rows;
    for (const auto& [buffer, use] : changed) uses_[buffer] = use;
    return true;
  }

  bool is_written(const Value& value) { return uses_[value.buffer].is_written; }

  void add_passed(const Instruction& instruction) {
    instruction.for_each_use(
        [&](const Value& value, bool) { uses_[value.buffer].is_read_later = true; });
    instruction.for_each_write(
        [&](const Value& value) { uses_[value.buffer].is_written_later = true; });
  }

 private:
  struct Use {
    void add(const Value& value, bool is_cut) {
      const int64_t own = is_cut && keeps_to_its_rows(value) ? pitch_of(value, true) : 0;
      pitch = pitch.value_or(own) == own ? own : 0;
    }

    std::optional<int64_t> pitch;  // That of all uses, or 0 if one leaves its band.
    bool is_written = false;
    bool is_read_later = false;  // After the bands.
    bool is_written_later = false;
  };

  // Whether row i lies in the buffer's stretch number i, of one pitch each.
  static bool keeps_to_its_rows(const Value& value) {
    auto [shape, strides, offset] = value.geometry;
    shape[0] = 1;
    const Extent row = extent_of(shape, strides);
    return offset + row.begin >= 0 && offset + row.end <= strides[0];
  }

  std::unordered_map<int, Use> uses_;
};

// Bands hold all their operands to the end, and all their results from the start. This follows
// whether that takes more memory than running the instructions in turn.
class Footprint {
 public:
  Footprint(const std::vector<Buffer>& buffers, const Lives& lives)
      : buffers_(buffers), lives_(lives) {}

  // Returns whether a run that ends here raises no peak.
  bool add(const Instruction& instruction, int position, bool sums_rows) {
    if (start_ < 0) start_ = position;
    const int out = instruction.outputs[0].buffer;
    if (lives_[out].first == position) {
      in_turn_ += buffers_[out].bytes;
      in_bands_ += buffers_[out].bytes * (sums_rows ? 2 : 1);
    }
    peak_ = std::max(peak_, in_turn_);
    instruction.for_each_use([&](const Value& value, bool /*is_output*/) {
      const Buffer& buffer = buffers_[value.buffer];
      const auto [first, last] = lives_[value.buffer];
      if (buffer.kind != Buffer::Kind::kTemporary || last != position ||
          !freed_.insert(value.buffer).second)
        return;
      in_turn_ -= buffer.bytes;
      if (first >= start_) in_bands_ -= buffer.bytes;
    });
    return in_bands_ <= peak_;
  }

 private:
  const std::vector<Buffer>& buffers_;
  const Lives& lives_;
  std::unordered_set<int> freed_;
  int start_ = -1;
  int64_t in_turn_ = 0;  // These count from the start of the run.
  int64_t peak_ = 0;
  int64_t in_bands_ = 0;
};

// Whether those instructions have enough work to share.
bool pays(std::span<const Instruction> instructions, std::span<const size_t> banded, int64_t rows) {
  constexpr int kFewestProducts = 2;
  constexpr int64_t kFewestTerms = 1 << 21;
  int products = 0;
  int64_t terms_per_row = 0;
  for (const size_t i : banded) {
    const Instruction& product = instructions[i];
    if (!product.op->has(kMatrixProduct)) continue;
    const bool sums_rows = row_cut_of(product, rows).value_or(RowCut{}).sums_rows;
    const int64_t weights = (sums_rows ? product.outputs[0] : product.inputs[1]).numel();
    // Each thread clears and adds up sums of its own, which takes enough rows to repay.
    if (sums_rows && weights > 16 * rows) return false;
    ++products;
    terms_per_row += weights;
  }
  return products >= kFewestProducts && terms_per_row >= ceil_div(kFewestTerms, rows);
}

bool runs_on_host(const Instruction& instruction, const std::vector<Buffer>& buffers) {
  bool is_on_host = instruction.place.is_cpu();
  instruction.for_each_use(
      [&](const Value& value, bool) { is_on_host &= buffers[value.buffer].place.is_cpu(); });
  return is_on_host && instruction.op->kind != OpKind::kCollective;
}

}  // namespace

std::optional<RowCut> row_cut_of(const Instruction& instruction, int64_t rows) {
  if (instruction.outputs.size() != 1 || instruction.outputs[0].numel() == 0) return std::nullopt;
  const Value& out = instruction.outputs[0];
  if (fusable_prefix({&instruction, 1}) == 1) {
    RowCut cut;
    for (int i = 0; i < std::ssize(instruction.inputs); ++i) {
      const Shape& shape = instruction.inputs[i].geometry.shape;
      if (shape.size() == out.geometry.shape.size() && !shape.empty() && shape[0] == rows)
        cut.inputs |= input(i);
    }
    return has_rows(out, rows) ? std::optional(cut) : std::nullopt;
  }
  if (instruction.is(kIndex)) {
    const bool picks_rows = Attrs(instruction.attrs).as<IndexAttrs>().axis == 0 &&
                            instruction.inputs.size() == 2 && has_rows(instruction.inputs[1], rows);
    return picks_rows && has_rows(out, rows) ? std::optional(RowCut{input(1)}) : std::nullopt;
  }
  if (!contains(kFloats, out.dtype)) return std::nullopt;
  if (instruction.op->has(kMatrixProduct)) return cut_of_product(instruction, rows);
  if (!is_sum(instruction) || !has_rows(instruction.inputs[0], rows)) return std::nullopt;
  if (!has_axis(Attrs(instruction.attrs).as<ReduceAttrs>().axes, 0)) return RowCut{input(0)};
  return instruction.is(kSum) ? if_summable(instruction, input(0)) : std::nullopt;
}

int64_t rows_of(const Instruction& first) {
  const bool reduces = first.op->has(kMatrixProduct) || is_sum(first);
  const std::vector<Value>& values = reduces ? first.inputs : first.outputs;
  return values.empty() || values[0].geometry.shape.empty() ? 0 : values[0].geometry.shape[0];
}

BandFinder::BandFinder(KernelGraph& graph) : graph_(graph), lives_(graph.buffers.size(), {-1, -1}) {
  for (int position = 0; const Instruction& instruction : graph.instructions) {
    instruction.for_each_use([&](const Value& value, bool /*is_output*/) {
      auto& [first, last] = lives_[value.buffer];
      if (first < 0) first = position;
      last = position;
    });
    ++position;
  }
}

size_t BandFinder::gather_at(size_t start) {
  constexpr size_t kMostPassedInARow = 16;
  const std::span instructions = std::span(graph_.instructions).subspan(start);
  const int64_t rows = rows_of(instructions[0]);
  if (start < searched_ || rows < 2 * kBandRows) return 0;
  Uses uses;
  Footprint footprint(graph_.buffers, lives_);
  std::vector<size_t> banded;
  size_t fitting = 0;
  bool is_leading = true;
  for (size_t i = 0; i < instructions.size() && runs_on_host(instructions[i], graph_.buffers);
       ++i) {
    const Instruction& instruction = instructions[i];
    // Leading gathers are checked ahead. If one fails, no result of those before it can be missed.
    is_leading = is_leading && instruction.is(kIndex) && banded.size() == i &&
                 graph_.buffers[instruction.outputs[0].buffer].kind == Buffer::Kind::kTemporary &&
                 !uses.is_written(instruction.inputs[1]);
    if (instruction.may_fail && !is_leading) break;
    const std::optional<RowCut> cut = row_cut_of(instruction, rows);
    if (cut && uses.add_banded(instruction, *cut)) {
      banded.push_back(i);
      if (footprint.add(instruction, static_cast<int>(start + i), cut->sums_rows))
        fitting = banded.size();
      continue;
    }
    // What could be cut but for its operands begins the next run.
    if (cut || banded.empty() || instruction.may_fail || i - banded.back() > kMostPassedInARow)
      break;
    uses.add_passed(instruction);
  }
  // Each instruction is searched a bounded number of times.
  if (!banded.empty() && 4 * fitting < banded.size()) searched_ = start + banded.back() / 2;
  banded.resize(fitting);
  if (!pays(instructions, banded, rows)) {
    if (!banded.empty()) searched_ = std::max(searched_, start + banded.back() + 1);
    return 0;
  }
  std::vector<Instruction> passed;
  for (size_t i = 0, next = 0; next < banded.size(); ++i) {
    if (i != banded[next]) {
      passed.push_back(std::move(instructions[i]));
    } else if (next++ != i) {
      instructions[next - 1] = std::move(instructions[i]);
    }
  }
  std::ranges::move(passed, instructions.subspan(banded.size()).begin());
  return banded.size();
}

}  // namespace oarlock::jit
