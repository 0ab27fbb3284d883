// Picking one element for each index along an axis, and writing or combining elements there.
#include <cmath>
#include <functional>
#include <span>

#include "backends/cpu/elementwise/strided_copy.h"
#include "backends/cpu/elementwise/tiling.h"
#include "backends/cpu/index/labels.h"
#include "core/element.h"
#include "core/parallel.h"
#include "op/attrs/put_along.h"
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
        const auto run = [&, count = columns, length = attrs.length ](
            int64_t value_step, int64_t position_step, int64_t line_step, int64_t pick_step)
            __attribute__((always_inline)) {
          for (int64_t i = 0; i < count; ++i) {
            const int64_t at = checked_index(position[i * position_step], length);
            visit(value[i * value_step], line[i * line_step + at * pick_step]);
          }
        };
        const std::array steps = {patches[0].column_stride, patches[1].column_stride,
                                  patches[2].column_stride, step};
        steps == std::array<int64_t, 4>{1, 1, 0, 1} ? run(1, 1, 0, 1)
                                                    : run(steps[0], steps[1], steps[2], steps[3]);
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

// Calls combine(term, its element of the output), in the order of the terms along the axis.
template <class T, class Combine>
void combine_along(const OpCall& call, const Tensor& terms, const Combine& combine) {
  // Threads cut another axis than the picked one, so they never share an element.
  for (int axis = 0; axis < terms.ndim() && terms.numel() >= kWorkPerThread; ++axis) {
    const int64_t size = terms.shape()[axis];
    if (axis == call.attrs.as<AlongAttrs>().axis || size < 16) continue;
    return parallel_for(size, 4 * terms.numel() / size, [&](int64_t begin, int64_t end) {
      const auto part = [&](const Tensor& x) { return part_of(x, axis, begin, end); };
      for_each_pick<T>(call, part(terms), part(call.in(1)), part(call.out()), false, combine);
    });
  }
  for_each_pick<T>(call, terms, call.in(1), call.out(), false, combine);
}

// Integers wrap around.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
constexpr bool kIsNumber = (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) || kIsComplex<T>;

template <class Operation>
void accumulate_along(const OpCall& call, const Tensor& start, const Tensor& terms) {
  copy_strided(call.out(), start);
  visit_dtype(call.dtype, [&]<class T>(T /*type*/) {
    if constexpr (kIsNumber<T>) {
      combine_along<T>(call, terms, [](T term, T& total) {
        total = static_cast<T>(
            Operation()(static_cast<Wrapping<T>>(total), static_cast<Wrapping<T>>(term)));
      });
    }
  });
}

void add_along_kernel(const OpCall& call) {
  accumulate_along<std::plus<>>(call, make_scalar(0, call.dtype), call.in(0));
}

template <class Operation>
void accumulate_kernel(const OpCall& call) {
  accumulate_along<Operation>(call, call.in(0), call.in(2));
}

void put_along_kernel(const OpCall& call) {
  copy_strided(call.out(), call.in(0));
  visit_dtype(call.dtype == kBool ? kUInt8 : call.dtype, [&]<class T>(T /*type*/) {
    combine_along<T>(call, call.in(2), [](T value, T& out) { out = value; });
  });
}

// NaN wins.
template <class Beats>
void extremum_kernel(const OpCall& call) {
  if (call.attrs.as<PutAlongAttrs>().include_self != 0) {
    copy_strided(call.out(), call.in(0));
  } else {
    put_along_kernel(call);
  }
  visit_dtype(call.dtype, [&]<class T>(T /*type*/) {
    if constexpr (kIsNumber<T> && !kIsComplex<T>) {
      combine_along<T>(call, call.in(2), [](T value, T& best) {
        const T winner = Beats()(value, best) ? value : best;  // Alone, this needs no branch.
        best = std::isnan(value) ? value : winner;
      });
    }
  });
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
    {.op = "put_along",
     .dtypes = kAllDTypes,
     .run = put_along_kernel,
     .strided = kAllInputs,
     .check_values = check_positions,
     .checked = input(1)},
    {.op = "put_along_add",
     .dtypes = kIntegers | kFloats | kComplexes,
     .run = accumulate_kernel<std::plus<>>,
     .strided = kAllInputs,
     .widens_halves = true,
     .check_values = check_positions,
     .checked = input(1)},
    {.op = "put_along_multiply",
     .dtypes = kIntegers | kFloats | kComplexes,
     .run = accumulate_kernel<std::multiplies<>>,
     .strided = kAllInputs,
     .widens_halves = true,
     .check_values = check_positions,
     .checked = input(1)},
    {.op = "put_along_max",
     .dtypes = kIntegers | kFloats,
     .run = extremum_kernel<std::greater<>>,
     .strided = kAllInputs,
     .widens_halves = true,
     .check_values = check_positions,
     .checked = input(1)},
    {.op = "put_along_min",
     .dtypes = kIntegers | kFloats,
     .run = extremum_kernel<std::less<>>,
     .strided = kAllInputs,
     .widens_halves = true,
     .check_values = check_positions,
     .checked = input(1)},
};

}  // namespace
}  // namespace oarlock::cpu
