#include "debug/statistics.h"

#include <span>

#include "core/element.h"
#include "core/row_block.h"
#include "dispatch/host_read.h"
#include "graph/origin.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/row_sparse.h"

namespace oarlock::debug {
namespace {

template <class T>
double value_of(T element) {
  if constexpr (kIsComplex<T>) {
    const std::complex<double> wide = element;
    return std::isnan(wide.real()) || std::isnan(wide.imag()) ? NAN : std::abs(wide);
  } else {
    return convert<double>(element);
  }
}

// Returns the position of the first element that is not finite, or -1.
template <class T>
int64_t gather(std::span<const T> elements, Statistics& statistics) {
  // The squares of doubles overflow in a double.
  using Sum = std::conditional_t<sizeof(T) >= sizeof(double), long double, double>;
  Sum sum = 0;
  Sum squares = 0;
  int64_t first_bad = -1;
  for (size_t i = 0; i < elements.size(); ++i) {
    const double value = value_of(elements[i]);
    if (!std::isfinite(value)) {
      if (first_bad < 0) first_bad = static_cast<int64_t>(i);
      ++(std::isnan(value) ? statistics.nans
         : value > 0       ? statistics.positive_infs
                           : statistics.negative_infs);
      continue;
    }
    statistics.zeros += value == 0 ? 1 : 0;
    statistics.min = std::min(statistics.min, value);
    statistics.max = std::max(statistics.max, value);
    sum += value;
    squares += static_cast<Sum>(value) * value;
  }
  const int64_t finite = statistics.count - statistics.nans - statistics.infs();
  statistics.mean = finite > 0 ? static_cast<double>(sum / finite) : 0;
  statistics.norm = static_cast<double>(std::sqrt(squares));
  return first_bad;
}

Dims index_at(int64_t position, const Shape& shape) {
  Dims index(shape.size());
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

template <class Real>
bool are_finite(const Tensor& host) {
  uint32_t bad = 0;  // With no early exit, the loop is vectorised.
  for (const Real value : std::span(host_data<Real>(host), host.numel())) {
    bad |= std::fabs(value) <= std::numeric_limits<Real>::max() ? 0 : 1;
  }
  return bad == 0;
}

}  // namespace

Statistics statistics_of(const Tensor& x) {
  if (!x.defined()) return {};
  const HiddenOps hidden;
  if (x.is_selected_rows()) {
    const Tensor merged = merge_rows(x);
    const RowBlock& block = row_block(merged);
    Statistics statistics = statistics_of(block.values);
    statistics.shape = x.shape();
    if (!statistics.is_finite()) {
      statistics.first_bad[0] = block.rows.to_vector<int64_t>()[statistics.first_bad[0]];
    }
    return statistics;
  }
  Statistics statistics{
      .is_defined = true, .dtype = x.dtype(), .shape = x.shape(), .count = x.numel()};
  const Tensor host = readable(x, x.dtype());
  const int64_t first_bad = visit_dtype(x.dtype(), [&]<class T>(T) {
    return gather<T>({host_data<T>(host), static_cast<size_t>(host.numel())}, statistics);
  });
  if (first_bad >= 0) statistics.first_bad = index_at(first_bad, x.shape());
  return statistics;
}

bool is_all_finite(const Tensor& x) {
  if (!x.defined() || !is_inexact(x.dtype())) return true;
  if (x.is_selected_rows() || is_complex(x.dtype())) return statistics_of(x).is_finite();
  const HiddenOps hidden;
  return x.dtype() == kFloat64 ? are_finite<double>(readable(x, kFloat64))
                               : are_finite<float>(readable(x, kFloat32));
}

std::string describe_form(const Statistics& statistics) {
  return fmt::format("{}{}", statistics.dtype, statistics.shape);
}

std::string describe_counts(const Statistics& statistics) {
  std::string text;
  const auto add = [&](int64_t count, const char* name) {
    if (count > 0) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, name);
  };
  add(statistics.nans, "NaN");
  add(statistics.positive_infs, "+Inf");
  add(statistics.negative_infs, "-Inf");
  return text;
}

std::string describe(const Statistics& statistics) {
  if (!statistics.is_defined) return "none";
  std::string text = describe_form(statistics);
  if (statistics.min <= statistics.max) {
    text += fmt::format(" in [{:g}, {:g}]", statistics.min, statistics.max);
  }
  return statistics.is_finite() ? text : text + ", with " + describe_counts(statistics);
}

}  // namespace oarlock::debug
