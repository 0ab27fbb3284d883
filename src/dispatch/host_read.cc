#include "dispatch/host_read.h"

#include <algorithm>
#include <cstring>

#include "core/device.h"
#include "core/element.h"
#include "core/row_block.h"
#include "core/upcalls.h"
#include "dispatch/execute.h"
#include "dispatch/logical_layout.h"
#include "dispatch/mode.h"
#include "graph/shared_memory.h"
#include "lazy/op_queue.h"
#include "op/literal.h"

namespace oarlock {
namespace {

// Takes the elements of the axes from `axis` on, and advances `next` past them.
Literal nested(const Shape& shape, int axis, const Scalar*& next) {
  if (axis == shape.size()) return {.kind = Literal::Kind::kNumber, .number = *next++};
  Literal list{.kind = Literal::Kind::kList};
  for (int64_t i = 0; i < shape[axis]; ++i) list.items.push_back(nested(shape, axis + 1, next));
  return list;
}

template <class Stored, class Wanted = Stored>
std::vector<Scalar> scalars_of(const Tensor& x) {
  std::vector<Scalar> scalars;
  for (const Stored value : x.to_vector<Stored>()) scalars.emplace_back(static_cast<Wanted>(value));
  return scalars;
}

}  // namespace

Tensor readable(const Tensor& x, DType dtype) {
  check_dense(x, {});
  graph_break("it read a tensor's value");
  ModeStack::for_each([&](Mode& mode) { mode.see_host_read(x); });
  wait_to_read(x);
  Tensor host = x.place().is_cpu() ? x : transfer(x, Place{});
  return host.is_contiguous() && host.dtype() == dtype ? host : contiguous_copy(host, dtype);
}

void share_memory(const Tensor& x) {
  adopt_logical_layout(x);
  graph_break("it shared a tensor with another library");
  ModeStack::for_each([&](Mode& mode) { mode.see_host_read(x); });
  wait_to_write(x);
  mark_exported(*x.impl().storage);
}

void refuse_read_in_capture(const Tensor& x, std::string_view op) {
  if (!x.place().is_cpu()) refuse_in_capture(op, "the host cannot read a tensor before the replay");
}

Scalar read_scalar(const Tensor& x) {
  check(x.numel() == 1, {}, "one number is needed, and this tensor has the shape {}", x.shape());
  return load_scalar(host_data(readable(x, x.dtype())), x.dtype());
}

void Tensor::read_item(void* destination, DType dtype) const {
  refuse_read_in_capture(*this, "item");
  store_scalar(read_scalar(*this), destination, dtype);
}

void Tensor::copy_to_host(void* destination, DType dtype) const {
  refuse_read_in_capture(*this, "to_vector");
  const Tensor host = readable(*this, dtype);
  if (numel() > 0) std::memcpy(destination, host_data(host), numel() * item_size(dtype));
}

Literal LiteralBudget::read(const Tensor& x) {
  int64_t count = 1;  // An empty tensor can still stand for many empty lists.
  for (const int64_t size : x.shape()) {
    count = std::min(count * std::clamp<int64_t>(size, 1, kMaxItems + 1), kMaxItems + 1);
  }
  spend(count);
  const std::vector<Scalar> values = is_complex(x.dtype())   ? scalars_of<std::complex<double>>(x)
                                     : is_inexact(x.dtype()) ? scalars_of<double>(x)
                                     : x.dtype() == kBool    ? scalars_of<int64_t, bool>(x)
                                                             : scalars_of<int64_t>(x);
  const Scalar* next = values.data();
  return nested(values.size() == 1 ? Shape() : x.shape(), 0, next);
}

}  // namespace oarlock
