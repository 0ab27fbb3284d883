#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <span>
#include <vector>

#include "oarlock/detail/impl.h"
#include "oarlock/dtype.h"
#include "oarlock/error.h"
#include "oarlock/small_vector.h"

namespace oarlock {

class Index;
class IndexedTensor;
class Operand;
class Tensor;

namespace detail {

// The functions of ops/elementwise/arithmetic.h and logic.h as operators. They are found only
// beside a Tensor or an Operand, so that plain numbers never turn into tensors.
struct TensorOperators {
  friend Tensor operator+(const Operand& x, const Operand& y);
  friend Tensor operator-(const Operand& x, const Operand& y);
  friend Tensor operator*(const Operand& x, const Operand& y);
  friend Tensor operator/(const Operand& x, const Operand& y);
  friend Tensor operator%(const Operand& x, const Operand& y);
  friend Tensor operator==(const Operand& x, const Operand& y);
  friend Tensor operator!=(const Operand& x, const Operand& y);
  friend Tensor operator<(const Operand& x, const Operand& y);
  friend Tensor operator<=(const Operand& x, const Operand& y);
  friend Tensor operator>(const Operand& x, const Operand& y);
  friend Tensor operator>=(const Operand& x, const Operand& y);
  friend Tensor operator&(const Operand& x, const Operand& y);
  friend Tensor operator|(const Operand& x, const Operand& y);
  friend Tensor operator^(const Operand& x, const Operand& y);
};

// A braced list cannot be taken for one, so `{}` still means every axis.
template <class T>
concept Axis = std::integral<T> && !std::same_as<T, bool>;

}  // namespace detail

// A shared handle to an n-dimensional array. Copying the handle copies no data, and constness is
// that of a pointer: methods that end in `_` write through a const handle too.
// A default-made Tensor is undefined; it stands for an absent optional argument or gradient.
class Tensor : detail::TensorOperators {
 public:
  Tensor() = default;
  explicit Tensor(detail::Ref<detail::TensorImpl> impl) : impl_(std::move(impl)) {}
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  // Assignment changes the handle, not the elements. On a temporary it would do nothing, so there
  // it does not compile.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;

  bool defined() const { return static_cast<bool>(impl_); }
  const Shape& shape() const { return impl().shape; }
  // The length of one axis; negative axes count from the end.
  int64_t shape(int64_t axis) const;
  const Dims& strides() const { return impl().strides; }
  int ndim() const { return impl().shape.size(); }
  int64_t numel() const { return impl().numel; }
  DType dtype() const { return impl().dtype; }
  Place place() const { return impl().place; }
  bool is_contiguous() const { return impl().contiguous; }
  // How many in-place writes the memory has seen, through any view of it.
  int64_t inplace_version() const { return impl().storage->version; }
  bool is_same(const Tensor& other) const { return impl_.get() == other.impl_.get(); }

  // The only element, converted to T.
  template <class T = double>
  T item() const {
    T value{};
    read_item(&value, dtype_of<T>());
    return value;
  }
  // All elements in row-major order, converted to T.
  template <class T>
  std::vector<T> to_vector() const {
    std::vector<T> values(numel());
    copy_to_host(values.data(), dtype_of<T>());
    return values;
  }
  // Writes numel() elements of `dtype`, in row-major order.
  void copy_to_host(void* destination, DType dtype) const;
  // The memory itself, to read and write. The tensor is on the CPU, has the dtype of T, and is
  // contiguous or made by from_blob(). The pointer is valid while a tensor shows that memory.
  template <class T>
  T* data() const {
    return static_cast<T*>(shared_data(dtype_of<std::remove_const_t<T>>()));
  }

  bool stop_gradient() const;
  const Tensor& set_stop_gradient(bool stop) const;
  bool is_leaf() const;
  // The accumulated gradient of a leaf; undefined before the first backward pass.
  Tensor grad() const;
  void set_grad(const Tensor& gradient) const;
  // Zeroes the gradient. With set_to_zero=false, or if it is row-sparse, frees it.
  void clear_gradient(bool set_to_zero = true) const;
  void backward(const Tensor& gradient = {}, bool retain_graph = false) const;
  // The same memory, outside the graph.
  Tensor detach() const;

  // Whether only some rows are stored, as in a sparse embedding's gradient; see row_sparse.h.
  bool is_selected_rows() const { return impl().row_sparse; }

  // NumPy's indexing: x[0], x[{Slice(1, 3), kEllipsis, rows}], x[mask] = 0.
  IndexedTensor operator[](const Index& index) const;
  IndexedTensor operator[](std::initializer_list<Index> indices) const;
  const Tensor& set(std::initializer_list<Index> indices, const Operand& value) const;

  const Tensor& copy_(const Operand& source) const;
  const Tensor& add_(const Operand& other) const;
  const Tensor& subtract_(const Operand& other) const;
  const Tensor& multiply_(const Operand& other) const;
  const Tensor& divide_(const Operand& other) const;
  const Tensor& operator+=(const Operand& other) const { return add_(other); }
  const Tensor& operator-=(const Operand& other) const { return subtract_(other); }
  const Tensor& operator*=(const Operand& other) const { return multiply_(other); }
  const Tensor& operator/=(const Operand& other) const { return divide_(other); }
  // Overwrites the values, outside the graph. The shape and dtype must match.
  void set_value(const Tensor& value) const;

  // Shorthands for the functions of oarlock/ops.h.
  Tensor to(Place place) const;
  Tensor astype(DType dtype) const;
  Tensor clone() const;
  Tensor contiguous() const;
  Tensor reshape(const Shape& shape) const;
  Tensor flatten(int64_t start_axis = 0, int64_t stop_axis = -1) const;
  Tensor transpose(const Dims& perm) const;
  Tensor squeeze(const Dims& axes = {}) const;
  Tensor unsqueeze(int64_t axis) const;
  Tensor expand(const Shape& shape) const;
  Tensor sum(const Dims& axes = {}, bool keepdim = false) const;
  Tensor mean(const Dims& axes = {}, bool keepdim = false) const;
  Tensor max(const Dims& axes = {}, bool keepdim = false) const;
  Tensor min(const Dims& axes = {}, bool keepdim = false) const;
  Tensor argmax(std::optional<int64_t> axis = {}, bool keepdim = false) const;
  Tensor sum(detail::Axis auto axis, bool keepdim = false) const {
    return sum(Dims{static_cast<int64_t>(axis)}, keepdim);
  }
  Tensor mean(detail::Axis auto axis, bool keepdim = false) const {
    return mean(Dims{static_cast<int64_t>(axis)}, keepdim);
  }
  Tensor max(detail::Axis auto axis, bool keepdim = false) const {
    return max(Dims{static_cast<int64_t>(axis)}, keepdim);
  }
  Tensor min(detail::Axis auto axis, bool keepdim = false) const {
    return min(Dims{static_cast<int64_t>(axis)}, keepdim);
  }
  Tensor squeeze(detail::Axis auto axis) const { return squeeze(Dims{static_cast<int64_t>(axis)}); }
  Tensor abs() const;
  Tensor cos() const;
  Tensor exp() const;
  Tensor log() const;
  Tensor relu() const;
  Tensor sigmoid() const;
  Tensor sin() const;
  Tensor sqrt() const;
  Tensor square() const;
  Tensor tanh() const;
  Tensor pow(const Operand& exponent) const;
  Tensor matmul(const Tensor& other) const;
  Tensor norm(double p = 2) const;
  Tensor softmax(int64_t axis = -1) const;
  // The last two axes swapped.
  Tensor t() const;

  detail::TensorImpl& impl() const {
    if (!impl_) [[unlikely]] {
      fail_undefined();
    }
    return *impl_;
  }

 private:
  [[noreturn]] static void fail_undefined();
  void read_item(void* destination, DType dtype) const;
  void* shared_data(DType dtype) const;

  detail::Ref<detail::TensorImpl> impl_;
};

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);
std::ostream& operator<<(std::ostream& stream, const Dims& dims);
std::ostream& operator<<(std::ostream& stream, DType dtype);

// An argument that is a tensor or a plain number. It borrows the tensor: never store one.
class Operand : detail::TensorOperators {
 public:
  // NOLINTBEGIN(google-explicit-constructor): both convert freely.
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(const Scalar& scalar) : scalar_(scalar) {}
  Operand(std::complex<double> number) : scalar_(number) {}
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Operand(T number) : scalar_(number) {}
  // NOLINTEND(google-explicit-constructor)

  bool is_tensor() const { return tensor_ != nullptr; }
  const Tensor& tensor() const { return *tensor_; }
  const Scalar& scalar() const { return scalar_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar scalar_ = false;
};

// Python's start:stop:step.
struct Slice {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;

  Slice() = default;
  Slice(std::optional<int64_t> start, std::optional<int64_t> stop, int64_t step = 1)
      : start(start), stop(stop), step(step) {}
};

// One entry of a subscript: an integer, a Slice, an integer or bool tensor, kNewAxis or kEllipsis.
class Index {
 public:
  enum class Kind : uint8_t { kInteger, kSlice, kTensor, kNewAxis, kEllipsis };

  // NOLINTBEGIN(google-explicit-constructor): subscripts are written as plain lists.
  Index(int64_t integer) : kind(Kind::kInteger), integer(integer) {}
  Index(const Slice& slice) : kind(Kind::kSlice), slice(slice) {}
  Index(Tensor tensor) : kind(Kind::kTensor), tensor(std::move(tensor)) {}
  Index(Kind kind) : kind(kind) {}
  // NOLINTEND(google-explicit-constructor)

  Kind kind;
  int64_t integer = 0;
  Slice slice;
  Tensor tensor;
};
inline constexpr Index::Kind kNewAxis = Index::Kind::kNewAxis;
inline constexpr Index::Kind kEllipsis = Index::Kind::kEllipsis;

// What a subscript gives. Assigning to the subscript itself, as in `x[0] = 1.0`, writes to x. Once
// it has a name, it is a handle like any other.
class IndexedTensor : public Tensor {
 public:
  IndexedTensor(const Tensor& source, std::span<const Index> indices);
  IndexedTensor(const IndexedTensor&) = default;
  IndexedTensor(IndexedTensor&&) noexcept = default;
  IndexedTensor& operator=(const IndexedTensor&) & = default;
  IndexedTensor& operator=(IndexedTensor&&) & noexcept = default;
  IndexedTensor& operator=(Tensor other) &;  // NOLINT(bugprone-derived-method-shadowing-*)
  // NOLINTNEXTLINE(misc-unconventional-assign-operator): index tensors leave no view to return.
  void operator=(const Operand& value) &&;
  // NOLINTBEGIN(bugprone-derived-method-shadowing-*): index tensors give a copy, which goes back.
  const Tensor& operator+=(const Operand& other) const& { return add_(other); }
  void operator+=(const Operand& other) && { write_back(add_(other)); }
  const Tensor& operator-=(const Operand& other) const& { return subtract_(other); }
  void operator-=(const Operand& other) && { write_back(subtract_(other)); }
  const Tensor& operator*=(const Operand& other) const& { return multiply_(other); }
  void operator*=(const Operand& other) && { write_back(multiply_(other)); }
  const Tensor& operator/=(const Operand& other) const& { return divide_(other); }
  void operator/=(const Operand& other) && { write_back(divide_(other)); }
  // NOLINTEND(bugprone-derived-method-shadowing-*)

 private:
  void write_back(const Tensor& changed) const;

  // Only if there are index tensors, which make this a copy.
  Tensor source_;
  std::vector<Index> indices_;
};

}  // namespace oarlock
