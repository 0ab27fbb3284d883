// The methods of Tensor that are shorthands for functions, and printing.
#include <algorithm>
#include <ostream>

#include "dispatch/host_read.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/transpose.h"
#include "oarlock/ops/softmax.h"
#include "oarlock/row_sparse.h"
#include "ops/common.h"

namespace oarlock {
namespace {

void print_values(std::ostream& stream, const Tensor& x) {
  constexpr int64_t kEdgeItems = 3;
  if (x.ndim() == 0) {
    const Scalar value = read_scalar(x);
    if (is_complex(x.dtype())) {
      stream << value.to_complex();
    } else if (is_floating(x.dtype())) {
      stream << value.to_double();
    } else {
      stream << value.to_int();
    }
    return;
  }
  const int64_t size = x.shape(0);
  stream << '[';
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) stream << ", ";
    if (i == kEdgeItems && size > 4 * kEdgeItems) {
      stream << "..., ";
      i = size - kEdgeItems;
    }
    print_values(stream, x[i]);
  }
  stream << ']';
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  if (!tensor.defined()) return stream << "Tensor(undefined)";
  stream << fmt::format("Tensor(shape={}, dtype={}, ", tensor.shape(), tensor.dtype());
  if (tensor.is_selected_rows()) {
    stream << "rows=";
    print_values(stream, rows_of(tensor));
    stream << ", ";
  }
  print_values(stream, tensor.is_selected_rows() ? values_of(tensor) : make_alias(tensor));
  return stream << ')';
}

std::ostream& operator<<(std::ostream& stream, const Dims& dims) {
  return stream << to_string(dims);
}
std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << dtype_name(dtype); }

IndexedTensor::IndexedTensor(const Tensor& source, std::span<const Index> indices)
    : Tensor(get_item(source, indices)) {
  if (std::ranges::find(indices, Index::Kind::kTensor, &Index::kind) == indices.end()) return;
  source_ = source;
  indices_.assign(indices.begin(), indices.end());
}

IndexedTensor& IndexedTensor::operator=(Tensor other) & {
  Tensor::operator=(std::move(other));
  source_ = {};
  indices_.clear();
  return *this;
}

// NOLINTNEXTLINE(misc-unconventional-assign-operator)
void IndexedTensor::operator=(const Operand& value) && {
  set_item(source_.defined() ? source_ : *this, indices_, value);
}

void IndexedTensor::write_back(const Tensor& changed) const {
  if (source_.defined()) set_item(source_, indices_, changed);
}

IndexedTensor Tensor::operator[](const Index& index) const { return {*this, {&index, 1}}; }
IndexedTensor Tensor::operator[](std::initializer_list<Index> indices) const {
  return {*this, indices};
}
const Tensor& Tensor::set(std::initializer_list<Index> indices, const Operand& value) const {
  set_item(*this, indices, value);
  return *this;
}

Tensor Tensor::astype(DType dtype) const { return cast(*this, dtype); }
Tensor Tensor::clone() const { return oarlock::clone(*this); }
Tensor Tensor::contiguous() const { return oarlock::contiguous(*this); }
Tensor Tensor::reshape(const Shape& shape) const { return oarlock::reshape(*this, shape); }
Tensor Tensor::flatten(int64_t start_axis, int64_t stop_axis) const {
  return oarlock::flatten(*this, start_axis, stop_axis);
}
Tensor Tensor::transpose(const Dims& perm) const { return oarlock::transpose(*this, perm); }
Tensor Tensor::squeeze(const Dims& axes) const { return oarlock::squeeze(*this, axes); }
Tensor Tensor::unsqueeze(int64_t axis) const { return oarlock::unsqueeze(*this, {axis}); }
Tensor Tensor::expand(const Shape& shape) const { return oarlock::expand(*this, shape); }
Tensor Tensor::sum(const Dims& axes, bool keepdim) const {
  return oarlock::sum(*this, axes, keepdim);
}
Tensor Tensor::mean(const Dims& axes, bool keepdim) const {
  return oarlock::mean(*this, axes, keepdim);
}
Tensor Tensor::max(const Dims& axes, bool keepdim) const {
  return oarlock::max(*this, axes, keepdim);
}
Tensor Tensor::min(const Dims& axes, bool keepdim) const {
  return oarlock::min(*this, axes, keepdim);
}
Tensor Tensor::argmax(std::optional<int64_t> axis, bool keepdim) const {
  return oarlock::argmax(*this, axis, keepdim);
}
Tensor Tensor::abs() const { return oarlock::abs(*this); }
Tensor Tensor::cos() const { return oarlock::cos(*this); }
Tensor Tensor::exp() const { return oarlock::exp(*this); }
Tensor Tensor::log() const { return oarlock::log(*this); }
Tensor Tensor::relu() const { return oarlock::relu(*this); }
Tensor Tensor::sigmoid() const { return oarlock::sigmoid(*this); }
Tensor Tensor::sin() const { return oarlock::sin(*this); }
Tensor Tensor::sqrt() const { return oarlock::sqrt(*this); }
Tensor Tensor::square() const { return oarlock::square(*this); }
Tensor Tensor::tanh() const { return oarlock::tanh(*this); }
Tensor Tensor::pow(const Operand& exponent) const { return oarlock::pow(*this, exponent); }
Tensor Tensor::matmul(const Tensor& other) const { return oarlock::matmul(*this, other); }
Tensor Tensor::norm(double p) const { return oarlock::norm(*this, p); }
Tensor Tensor::softmax(int64_t axis) const { return oarlock::softmax(*this, axis); }
Tensor Tensor::t() const { return ndim() < 2 ? *this : swapaxes(*this, -2, -1); }

}  // namespace oarlock
