// Picking one element for each index along an axis, and the adjoint of that.
#include <span>

#include "backends/cpu/elementwise/strided_copy.h"
#include "backends/cpu/elementwise/tiling.h"
#include "backends/cpu/index/labels.h"
#include "core/element.h"
#include "core/parallel.h"
#include "op/attrs/indexing.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

// Calls visit(element of `dense`, element of `table` that its index picks).
template <class T, class Visit>
void for_each_pick(const OpCall& call, const Tensor& dense, const Tensor& indices,
                   const Tensor& table, bool on_threads, const Visit& visit) {
  if (dense.numel() == 0) return;
  constexpr int64_t kTileElements = 4096;
  const AlongAttrs attrs = call.attrs.as<AlongAttrs>();
  const int64_t step = table.strides()[attrs.axis];
  Geometry line_starts = geometry_of(table);
  line_starts.shape[attrs.axis] = 1;
  const Tensor starts = make_alias(table, line_starts);
  const std::array operands = {&dense, &indices, &starts};
  const Tiling tiling(operands.data(), 3, kTileElements);
  const int64_t work = on_threads ? 4 * tiling.elements_per_tile() : 0;
  parallel_for(tiling.tile_count(), work, [=, &tiling](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const auto [rows, columns, patches] = tiling.tile(index);
      for (int64_t row = 0; row < rows; ++row) {
        T* value = patches[0].row<T>(row);
        const auto* position = patches[1].row<int64_t>(row);
        T* line = patches[2].row<T>(row);
        for (int64_t i = 0; i < columns; ++i) {
          const int64_t at = checked_index(position[i * patches[1].column_stride], attrs.length);
          visit(value[i * patches[0].column_stride],
                line[i * patches[2].column_stride + at * step]);
        }
      }
    }
  });
}

void take_along_kernel(const OpCall& call) {
  // See Note [Bytes of bools].
  visit_dtype(call.dtype == kBool ? kUInt8 : call.dtype, [&]<class T>(T /*type*/) {
    for_each_pick<T>(call, call.out(), call.in(1), call.in(0), true, [](T& out, T x) { out = x; });
  });
}

// The positions [begin, end) on `axis`.
Tensor part_of(const Tensor& x, int axis, int64_t begin, int64_t end) {
  Geometry part = geometry_of(x);
  part.shape[axis] = end - begin;
  part.offset += begin * part.strides[axis];
  return make_alias(x, part);
}

void add_along_kernel(const OpCall& call) {
  const Tensor& g = call.in(0);
  const Tensor& totals = call.out();
  copy_strided(totals, make_scalar(0, call.dtype));
  const auto add = [&](const Tensor& terms, const Tensor& indices, const Tensor& table) {
    visit_dtype(call.dtype, [&]<class T>(T /*type*/) {
      if constexpr (std::is_floating_point_v<T> || kIsComplex<T>) {
        for_each_pick<T>(call, terms, indices, table, false,
                         [](T term, T& total) { total += term; });
      }
    });
  };
  // Threads cut another axis than the picked one, so they never share a total.
  for (int axis = 0; axis < g.ndim() && g.numel() >= kWorkPerThread; ++axis) {
    const int64_t size = totals.shape()[axis];
    if (axis == call.attrs.as<AlongAttrs>().axis || size < 16) continue;
    return parallel_for(size, 4 * g.numel() / size, [&](int64_t begin, int64_t end) {
      const auto part = [&](const Tensor& x) { return part_of(x, axis, begin, end); };
      add(part(g), part(call.in(1)), part(totals));
    });
  }
  add(g, call.in(1), totals);
}

void check_positions(const OpCall& call) {
  for (const int64_t index : std::span(call.input<int64_t>(1), call.in(1).numel())) {
    checked_index(index, call.attrs.as<AlongAttrs>().length);
  }
}

const RegisterKernels kKernels{
    {.op = "take_along",
     .dtypes = kAllDTypes,
     .run = take_along_kernel,
     .strided = kAllInputs,
     .check_values = check_positions,
     .checked = input(1)},
    {.op = "add_along",
     .dtypes = kFloats | kComplexes,
     .run = add_along_kernel,
     .strided = kAllInputs,
     .widens_halves = true,
     .check_values = check_positions,
     .checked = input(1)},
};

}  // namespace
}  // namespace oarlock::cpu
