// An element-wise chain that ends in a sum or mean. The chain fills a window, which the first pass
// of the eager reduction folds at once. The tree of additions is the same, and so are the bits.
#include "backends/cpu/fusion/fused_sum.h"

#include <algorithm>
#include <optional>

#include "backends/cpu/fusion/tile_runner.h"
#include "backends/cpu/reduce/reduce.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "op/attrs/reduction.h"

namespace oarlock {
namespace cpu {
namespace {

const OpHandle kMean("mean");

// The axes longer than 1, innermost first.
Dims memory_order(const Geometry& x) {
  Dims order;
  for (int axis = 0; axis < x.shape.size(); ++axis) {
    if (x.shape[axis] != 1) order.push_back(axis);
  }
  std::ranges::sort(order, {}, [&](int64_t axis) { return x.strides[axis]; });
  return order;
}

DType dtype_of_additions(const Instruction& sum) {
  return is_half(sum.outputs[0].dtype) ? kFloat32 : sum.outputs[0].dtype;
}

class SumKernel : public FusedKernel {
 public:
  SumKernel(std::span<const Instruction> chain, const Instruction& sum,
            const std::vector<bool>& is_inner)
      : program_(chain, is_inner, {sum.inputs[0].buffer}),
        sum_(sum),
        terms_(sum.inputs[0]),
        sides_(sides_of(sum)),
        run_(run_length(sides_.inner)),
        runs_(ceil_div(sides_.length, run_)),
        dtype_(dtype_of_additions(sum)) {
    if (!is_inner[terms_.buffer]) return;
    const auto& operands = program_.operands;
    diverted_ = static_cast<int>(
        std::ranges::find(operands, terms_.buffer, &MicroProgram::Operand::buffer) -
        operands.begin());
  }

  void run(const Storage* buffers) const override {
    const Totals totals(sum_, sides_, runs_, buffers);
    run_first_pass(buffers, sum_pass(dtype_), totals.first_pass());
    totals.finish();
  }

 private:
  static constexpr int64_t kWindow = kRowRun;  // In elements.

  // What a thread needs to turn ranges of elements into terms.
  class Terms {
   public:
    Terms(const SumKernel& kernel, const Storage* buffers)
        : runner_(kernel.program_, buffers), kernel_(kernel), buffers_(buffers) {}

    const char* compute(int64_t first, int64_t count) {
      const Value& terms = kernel_.terms_;
      const TileRunner::Diversion diversion{kernel_.diverted_, window_.data()};
      runner_.run(first, first + count, {&diversion, kernel_.diverted_ >= 0 ? 1U : 0U});
      char* values = kernel_.diverted_ >= 0
                         ? window_.data()
                         : address_of(terms, buffers_) + first * item_size(terms.dtype);
      if (terms.dtype == kernel_.dtype_) return values;
      char* widened = window_.data() + window_.size() / 2;
      patch_converter(kernel_.dtype_, terms.dtype)({widened, count, 1}, {values, count, 1}, 1,
                                                   count);
      return widened;
    }

   private:
    TileRunner runner_;
    alignas(64) std::array<char, kWindow * sizeof(double)> window_;
    const SumKernel& kernel_;
    const Storage* buffers_;
  };

  int64_t work_for(int64_t elements) const { return elements * program_.work_per_element(); }

  // Rows are cut to fit the window, and to occupy every thread. Columns are summed apart, so that
  // changes no result.
  int64_t strip_width() const {
    constexpr int64_t kNarrowest = 64;
    const auto [outer, length, inner] = sides_;
    int64_t strips = ceil_div(inner, kWindow);
    const int64_t threads =
        std::min<int64_t>(available_threads(), work_for(outer * length * inner) / kWorkPerThread);
    // Whole rows are better, since other kernels give each thread those.
    const int64_t runs = outer * length / run_;
    if (threads > 1 && runs < 4 * threads && (runs == 0 || runs % threads != 0)) {
      strips = ceil_div(strips, threads) * threads;
    }
    return std::min(inner, ceil_div(ceil_div(inner, strips), kNarrowest) * kNarrowest);
  }

  // A task folds one run of a strip, or as many runs or slabs of [length, inner] as fit the window.
  void run_first_pass(const Storage* buffers, RunPass fold, char* totals) const {
    const Sides sides = sides_;
    const int64_t width = strip_width();
    const int64_t rows_at_once = width == sides.inner ? kWindow / width : 1;
    const int64_t slabs = runs_ == 1 ? std::max<int64_t>(rows_at_once / sides.length, 1) : 1;
    const int64_t runs_at_once = std::max<int64_t>(rows_at_once / run_, 1);
    const int64_t tasks_per_slab = ceil_div(runs_, runs_at_once);
    const int64_t tasks_per_strip = ceil_div(sides.outer, slabs) * tasks_per_slab;
    const int64_t work = work_for(slabs * std::min(runs_at_once * run_, sides.length) * width);
    const int64_t tasks = ceil_div(sides.inner, width) * tasks_per_strip;
    parallel_for(tasks, work, [&](int64_t begin, int64_t end) {
      Terms terms(*this, buffers);
      for (int64_t task = begin; task < end; ++task) {
        const int64_t column = task / tasks_per_strip * width;
        const int64_t slab = task % tasks_per_strip / tasks_per_slab * slabs;
        const int64_t run = task % tasks_per_slab * runs_at_once;
        FoldPass pass{nullptr,
                      totals + ((slab * runs_ + run) * sides.inner + column) * item_size(dtype_),
                      std::min(slabs, sides.outer - slab),
                      0,
                      std::min(width, sides.inner - column),
                      run_};
        const int64_t last = std::min((run + runs_at_once) * run_, sides.length);
        for (int64_t row = run * run_; row < last; row += rows_at_once) {
          pass.length = std::min(rows_at_once, last - row);
          pass.in = terms.compute((slab * sides.length + row) * sides.inner + column,
                                  pass.outer * pass.length * pass.inner);
          fold(pass);
          pass.continues = true;
        }
      }
    });
  }

  MicroProgram program_;
  Instruction sum_;
  Value terms_;
  Sides sides_;
  int64_t run_;
  int64_t runs_;
  DType dtype_;        // Of the additions.
  int diverted_ = -1;  // The operand that holds the terms, if they have no memory.
};

}  // namespace

Sides sides_of(const Instruction& sum) {
  const Geometry& x = sum.inputs[0].geometry;
  const int64_t axes = Attrs(sum.attrs).as<ReduceAttrs>().axes;
  if (!is_dense(x.shape, x.strides)) return {};
  Sides sides;
  int64_t last_kept = kMaxRank;
  for (const int64_t axis : memory_order(x)) {
    if (has_axis(axes, axis)) {
      if (sides.outer > 1) return {};
      sides.length *= x.shape[axis];
    } else {
      if (axis > std::exchange(last_kept, axis)) return {};
      (sides.length > 1 ? sides.outer : sides.inner) *= x.shape[axis];
    }
  }
  return sides;
}

char* address_of(const Value& value, const Storage* buffers) {
  return static_cast<char*>(buffers[value.buffer].handle) +
         value.geometry.offset * item_size(value.dtype);
}

Totals::Totals(const Instruction& sum, const Sides& sides, int64_t runs, const Storage* buffers)
    : sum_(sum),
      sides_(sides),
      runs_(runs),
      dtype_(dtype_of_additions(sum)),
      result_(address_of(sum.outputs[0], buffers)) {
  if (runs == 1 && dtype_ == sum.outputs[0].dtype) return;
  scratch_.emplace(sides_.outer * sides_.inner * item_size(dtype_) *
                   (runs + ceil_div(runs, run_length(sides_.inner))));
}

void Totals::finish() const {
  const int64_t count = sides_.outer * sides_.inner;
  const int64_t run = run_length(sides_.inner);
  char* totals = first_pass();
  char* spare = totals + count * item_size(dtype_) * runs_;
  for (int64_t length = runs_; length > 1; length = ceil_div(length, run)) {
    sum_pass(dtype_)({totals, spare, sides_.outer, length, sides_.inner, run});
    std::swap(totals, spare);
  }
  if (sum_.is(kMean)) divide_sums(totals, count, dtype_, sides_.length);
  if (scratch_) {
    patch_converter(sum_.outputs[0].dtype, dtype_)({result_, count, 1}, {totals, count, 1}, 1,
                                                   count);
  }
}

std::unique_ptr<FusedKernel> fuse_sum(std::span<const Instruction> instructions,
                                      const std::vector<bool>& is_inner) {
  return std::make_unique<SumKernel>(instructions.first(instructions.size() - 1),
                                     instructions.back(), is_inner);
}

}  // namespace cpu

bool is_sum(const Instruction& instruction) { return instruction.op->has(kSummation); }

bool can_end_with(std::span<const Instruction> chain, const Instruction& sum) {
  if (!is_sum(sum) || !sum.place.is_cpu() || sum.may_fail || sum.overwrites) return false;
  const Value& terms = sum.inputs[0];
  const auto writer = std::ranges::find(chain, terms.buffer, [](const Instruction& instruction) {
    return instruction.outputs[0].buffer;
  });
  if (writer == chain.end()) return false;
  // The chain counts elements in the memory order of its first result. The sum may see them in
  // another shape.
  const Value& written = writer->outputs[0];
  const Geometry& order = chain[0].outputs[0].geometry;
  return contains(kFloats | kHalves, terms.dtype) && terms.dtype == sum.outputs[0].dtype &&
         terms.dtype == written.dtype && terms.numel() == written.numel() &&
         terms.geometry.offset == written.geometry.offset && is_dense(order.shape, order.strides) &&
         same_strides(order.shape, order.strides, written.geometry.strides) &&
         sum.outputs[0].is_contiguous() && cpu::sides_of(sum).length > 1;
}

}  // namespace oarlock
