// Kernels that go along one axis in order.
#include "backends/portable/lines.h"
#include "backends/portable/sorting.h"
#include "op/attrs/reduction.h"

namespace oarlock::portable {
namespace {

// Each lane takes a stretch of the line, after learning the total of those before it.
constexpr Source kRunningTotal{"running_total", R"(
ON_LINES;
SHARED S totals[LANES];
const I64 stretch = (size + lanes - 1) / lanes, first = lane * stretch;
const I64 last = !is_live ? 0 : first + stretch < size ? first + stretch : size;
#define AT (start + (reverse ? size - 1 - k : k) * pitch)
#define JOIN(v) total = multiplies ? total * (S)(v) : total + (S)(v)
S total = multiplies;
for (I64 k = first; k < last && lanes > 1; ++k) JOIN(x(AT));
totals[LANE] = total;
BARRIER;
total = multiplies;
for (int before = LANE - lane; before < LANE; ++before) JOIN(totals[before]);
for (I64 k = first; k < last; ++k) {
  JOIN(x(AT));
  set_y(AT, total);
}
)",
                               kLineHelpers};

constexpr Source kProductOfOthers{"product_of_others", R"(
const I64 start = i + over(i, pitch) * (size - 1) * pitch;
double product = 1;
for (I64 k = 0, at = start; k < size; ++k, at += pitch) {
  set_before(at, product);
  product *= x(at);
}
product = 1;
for (I64 k = 0, at = start + (size - 1) * pitch; k < size; ++k, at -= pitch) {
  set_y(at, before(at) * product);
  product *= x(at);
}
)"};

// A line of links is one shorter than a line of terms.
constexpr Source kRecurrence{"recurrence", R"(
const I64 outer = over(i, pitch), start = i + outer * (size - 1) * pitch;
double value = 0;
for (I64 k = 0; k < size; ++k) {
  const I64 at = start + (reverse ? size - 1 - k : k) * pitch;
  value = k == 0 ? x(at) : x(at) + links(at - (outer + !reverse) * pitch) * value;
  set_y(at, value);
}
)"};

constexpr Source kNonzero{"nonzero", R"(
if (x(i) && ranks(i) <= room) {
  I64 rest = i;
  for (I64 axis = axes - 1; axis >= 0; --axis) {
    set_y((ranks(i) - 1) * axes + axis, rest % sizes(axis));
    rest /= sizes(axis);
  }
}
)"};

constexpr Source kChanges{"changes", "set_y(i, i > 0 && x(i) != x(i - 1));"};
constexpr Source kUnsort{"unsort", "set_y(positions(i), x(i));"};

void run_total(const Tensor& y, const Tensor& x, const Lines& lines, bool multiplies,
               int64_t reverse) {
  Launch launch(y.place(), kRunningTotal);
  launch.tensor("x", x).tensor("y", y).text("S", is_floating(y.dtype()) ? "double" : "U64");
  lines.run(launch.constant("multiplies", multiplies ? 1 : 0).integer("reverse", reverse));
}

Lines lines_of(const OpCall& call) { return {call.in(0).shape(), call.attrs.as<AxisAttrs>().axis}; }

template <bool kMultiplies>
void running_total_kernel(const OpCall& call) {
  run_total(call.out(), call.in(0), lines_of(call), kMultiplies,
            call.attrs.as<AxisAttrs>().reverse);
}

void for_each_line(Launch& launch, const OpCall& call) {
  const Lines lines = lines_of(call);
  lines.describe(launch).tensor("x", call.in(0)).tensor("y", call.out()).for_each(lines.count);
}

void product_of_others_kernel(const OpCall& call) {
  const Tensor before = scratch(call.place, call.in(0).shape(), kFloat64);
  for_each_line(Launch(call.place, kProductOfOthers).tensor("before", before), call);
}

void recurrence_kernel(const OpCall& call) {
  Launch launch(call.place, kRecurrence);
  launch.tensor("links", call.in(1)).integer("reverse", call.attrs.as<AxisAttrs>().reverse);
  for_each_line(launch, call);
}

void nonzero_kernel(const OpCall& call) {
  const Tensor& mask = call.in(0);
  const Tensor ranks = scratch(call.place, {mask.numel()}, kInt64);
  run_total(ranks, mask, {ranks.shape(), 0}, false, 0);
  Launch launch(call.place, kNonzero);
  launch.tensor("x", mask).tensor("ranks", ranks).tensor("y", call.out());
  const Tensor sizes = make_host_tensor({mask.ndim()}, kInt64);
  std::ranges::copy(mask.shape(), host_data<int64_t>(sizes));
  launch.tensor("sizes", sizes).integer("axes", mask.ndim());
  launch.integer("room", call.out().shape(0)).for_each(mask.numel());
}

void rank_indices_kernel(const OpCall& call) {
  const int64_t count = call.in(0).numel();
  const Sorted sorted = sort_rows(call.place, call.in(0), count, false);
  const Tensor changes = scratch(call.place, {count}, kBool);
  Launch(call.place, kChanges).tensor("x", sorted.keys).tensor("y", changes).for_each(count);
  run_total(sorted.keys, changes, {changes.shape(), 0}, false, 0);
  Launch launch(call.place, kUnsort);
  launch.tensor("x", sorted.keys)
      .tensor("positions", sorted.positions)
      .tensor("y", call.out())
      .for_each(count);
}

const RegisterPortable kKernels{
    {"cumsum", kAnyFloats | dtypes(kInt64), running_total_kernel<false>},
    {"cumprod", kAnyFloats | dtypes(kInt64), running_total_kernel<true>},
    {"product_of_others", kAnyFloats, product_of_others_kernel},
    {"recurrence", dtypes(kFloat64), recurrence_kernel},
    {"nonzero", dtypes(kInt64), nonzero_kernel},
    {"rank_indices", dtypes(kInt64), rank_indices_kernel},
};

}  // namespace
}  // namespace oarlock::portable
