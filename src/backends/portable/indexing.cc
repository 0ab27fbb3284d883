// Gathering and scattering by index. A scatter sorts its targets instead of using atomics, so it
// adds in the CPU's order, and the last write wins. A bad index is reported and touches nothing.
#include "op/attrs/indexing.h"

#include "backends/portable/elementwise.h"
#include "backends/portable/sorting.h"

namespace oarlock::portable {
namespace {

constexpr const char* kHelpers = R"(
#define NOWHERE LARGEST_I64
// Declares the offset that an index leads to from `from`.
#define FOLLOW(from, given) \
  const I64 origin = from, wanted = given, lowest = wraps ? -size : 0; \
  const bool is_inside = wanted >= lowest && wanted < size; \
  if (!is_inside) BAD_INDEX(wanted, lowest, size); \
  const I64 target = is_inside && origin != NOWHERE \
                         ? origin + (wanted < 0 ? wanted + size : wanted) * pitch : NOWHERE
// Element i of [outer, picks, inner]: its pick, and the rest as an offset in the table.
#define SPLIT \
  const I64 slice = over(i, inner), block = over(slice, picks), pick = slice - block * picks; \
  I64 at[1] = {0}; \
  outer_axes(block, at); \
  inner_axes(i - slice * inner, at)
)";

constexpr Source kTargets{"index_targets",
                          "FOLLOW(earlier(i), indices(i));\nset_targets(i, target);", kHelpers};

constexpr Source kGather{"gather", R"(
SPLIT;
FOLLOW(earlier(pick), indices(pick));
set_y(i, target == NOWHERE ? 0 : x(at[0] + target));
)",
                         kHelpers};

// Of the picks with one target, the last writes, or the first adds them all.
constexpr Source kScatter{"scatter", R"(
SPLIT;
const I64 target = targets(pick), neighbour = adds ? pick - 1 : pick + 1;
if (target == NOWHERE || (neighbour >= 0 && neighbour < picks && targets(neighbour) == target)) return;
x_t total = adds ? x(at[0] + target) : 0;
for (I64 k = pick; k < picks && targets(k) == target; ++k) {
  const x_t value = values(i + (order(k) - pick) * inner);
  total = adds ? x_load(x_store(total + value)) : value;
}
set_x(at[0] + target, is_bool ? total != 0 : total);
)",
                          kHelpers};

// The offsets are those of the dense element, its index, and its line in the table.
constexpr Source kAlong{"along", R"(
I64 at[2] = {0};
walk(i, at);
FOLLOW(at[1], indices(at[0]));
set_targets(i, target);
set_y(i, target == NOWHERE ? 0 : x(target));
)",
                        kHelpers};

Launch following(const OpCall& call, const Source& source, const Tensor& indices,
                 const Tensor& table, int64_t axis, int64_t wraps) {
  Launch launch(call.place, source);
  launch.tensor("indices", indices).integer("wraps", wraps).may_raise(call.op.name);
  launch.integer("size", table.shape()[axis]).integer("pitch", table.strides()[axis]);
  return launch;
}

// The picks replace the axes [first, last) of the table.
void for_each_picked(Launch& launch, const Tensor& table, int64_t first, int64_t last,
                     int64_t picks) {
  const std::array strides = {table.strides()};
  const Axes outer(table.shape(), strides, Axes::Order::kRowMajor, axes_between(0, first));
  const Axes inner(table.shape(), strides, Axes::Order::kRowMajor,
                   axes_between(last, table.ndim()));
  launch.tensor("x", table).axes("outer_axes", outer).axes("inner_axes", inner);
  launch.integer("picks", picks)
      .integer("inner", inner.count)
      .for_each(outer.count * picks * inner.count);
}

void scatter(const Tensor& table, int64_t first, int64_t last, const Tensor& targets,
             const Tensor& values, int64_t adds) {
  const Sorted sorted = sort_rows(table.place(), targets, targets.numel(), false);
  Launch launch(table.place(), kScatter);
  launch.tensor("targets", sorted.keys).tensor("order", sorted.positions).tensor("values", values);
  launch.integer("adds", adds).constant("is_bool", table.dtype() == kBool ? 1 : 0);
  for_each_picked(launch, table, first, last, targets.numel());
}

// Where the index tensors among the inputs [first, last) lead. Undefined if there are none.
Tensor targets_of(const OpCall& call, int first, int last) {
  const auto& attrs = call.attrs.as<IndexAttrs>();
  Tensor targets;
  for (int i = first; i < last; ++i) {
    const Tensor earlier =
        std::exchange(targets, scratch(call.place, {call.in(i).numel()}, kInt64));
    following(call, kTargets, call.in(i), call.in(0), attrs.axis + i - first, attrs.wrap_negative)
        .tensor("earlier", earlier)
        .tensor("targets", targets)
        .for_each(targets.numel());
  }
  return targets;
}

void index_kernel(const OpCall& call) {
  const auto& attrs = call.attrs.as<IndexAttrs>();
  const int last = call.inputs.size() - 1;
  if (call.out().numel() == 0) return static_cast<void>(targets_of(call, 1, last + 1));
  const Tensor earlier = targets_of(call, 1, last);
  Launch launch = following(call, kGather, call.in(last), call.in(0), attrs.axis + last - 1,
                            attrs.wrap_negative);
  launch.tensor("earlier", earlier).tensor("y", call.out());
  for_each_picked(launch, call.in(0), attrs.axis, attrs.axis + last, call.in(last).numel());
}

void index_put_kernel(const OpCall& call) {
  const auto& attrs = call.attrs.as<IndexAttrs>();
  scatter(call.in(0), attrs.axis, attrs.axis + call.inputs.size() - 2,
          targets_of(call, 2, call.inputs.size()), call.in(1), attrs.accumulate);
}

// For each element of `shape`, fills in its target or its value, whichever is wanted.
void follow_along(const OpCall& call, const Shape& shape, const Tensor& table,
                  const Tensor& targets, const Tensor& values) {
  const int64_t axis = call.attrs.as<AlongAttrs>().axis;
  std::array strides = {broadcast_strides(call.in(1), shape.size()),
                        broadcast_strides(table, shape.size())};
  strides[1][axis] = 0;
  const Axes axes(shape, strides, Axes::Order::kRowMajor);
  Launch launch = following(call, kAlong, call.in(1), table, axis, 1);
  launch.tensor("x", table).tensor("targets", targets).tensor("y", values);
  launch.axes("walk", axes).for_each(axes.count);
}

void take_along_kernel(const OpCall& call) {
  follow_along(call, call.out().shape(), call.in(0), {}, call.out());
}

void scatter_along(const OpCall& call, const Tensor& start, const Tensor& terms, int64_t adds) {
  const Tensor& totals = call.out();
  copy_into(totals, start);
  const Tensor targets = scratch(call.place, {terms.numel()}, kInt64);
  follow_along(call, terms.shape(), totals, targets, {});
  scatter(totals, 0, totals.ndim(), targets, terms, adds);
}

void add_along_kernel(const OpCall& call) {
  scatter_along(call, make_scalar(0, call.dtype), call.in(0), 1);
}

template <int kAdds>
void put_along_kernel(const OpCall& call) {
  scatter_along(call, call.in(0), call.in(2), kAdds);
}

const RegisterPortable kKernels{
    {"index", kReals, index_kernel, input(0)},
    {"index_put", kReals, index_put_kernel, input(0)},
    {"take_along", kReals, take_along_kernel, kAllInputs},
    {"add_along", kFloats, add_along_kernel, input(1), true},
    {"put_along", kReals, put_along_kernel<0>, input(0) | input(1)},
    {"put_along_add", kIntegers | kFloats, put_along_kernel<1>, input(0) | input(1), true},
};

}  // namespace
}  // namespace oarlock::portable
