// Memory that tensors share with a C++ program.
#include "core/row_block.h"
#include "dispatch/host_read.h"
#include "dispatch/logical_layout.h"
#include "oarlock/ops/creation/from_host.h"
#include "ops/common.h"

namespace oarlock {

Tensor from_blob(void* data, const Shape& shape, DType dtype, const Dims& strides,
                 std::function<void()> deleter) {
  constexpr std::string_view kOp = "from_blob";
  const bool has_elements = checked_numel(shape, kOp) > 0;
  check(strides.empty() || strides.size() == shape.size(), kOp,
        "the shape {} and the strides {} differ in length", shape, strides);
  check(data != nullptr || !has_elements, kOp, "the pointer is null");
  const int64_t item = item_size(dtype);
  check(reinterpret_cast<intptr_t>(data) % (is_complex(dtype) ? item / 2 : item) == 0, kOp,
        "the memory is not aligned for {}", dtype);
  Geometry geometry{shape, strides.empty() || !has_elements ? contiguous_strides(shape) : strides};
  const Extent extent = extent_of(shape, geometry.strides);
  geometry.offset = -extent.begin;
  Tensor tensor = make_meta(geometry, dtype);
  using Deleter = std::function<void()>;
  auto owner = std::make_unique<Deleter>(std::move(deleter));
  const auto release = [](void* held) {
    const std::unique_ptr<Deleter> function(static_cast<Deleter*>(held));
    if (*function) (*function)();
  };
  const int64_t bytes = checked_multiply(extent.end - extent.begin, item, kOp);
  tensor.impl().storage =
      foreign_storage(static_cast<char*>(data) + extent.begin * item, bytes, release, owner.get());
  static_cast<void>(owner.release());  // NOLINT(bugprone-unused-return-value): the storage has it.
  return tensor;
}

void* Tensor::shared_data(DType wanted) const {
  check_dense(*this, "data");
  check_type(dtype() == wanted, "data", "the tensor holds {}, not {}", dtype(), wanted);
  check(place().is_cpu(), "data", "the tensor is on {}, not the CPU", place().name());
  check(logical_alias(*this).is_contiguous() || impl().storage->owner == Storage::Owner::kForeign,
        "data", "the tensor has the strides {}; call contiguous() first", strides());
  share_memory(*this);
  return host_data(*this);
}

}  // namespace oarlock
