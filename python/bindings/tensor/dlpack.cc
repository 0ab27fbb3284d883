// Sharing memory with NumPy and other libraries, through DLPack and the buffer protocol.
#include <nanobind/ndarray.h>

#include <array>
#include <memory>

#include "bindings/support/casters.h"
#include "core/row_block.h"
#include "core/tensor_impl.h"
#include "core/upcalls.h"
#include "dispatch/host_read.h"

namespace oarlock::python {
namespace {

using Code = nb::dlpack::dtype_code;

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  Code code = is_complex(dtype) ? Code::Complex : is_floating(dtype) ? Code::Float : Code::Int;
  if (dtype == kBool) code = Code::Bool;
  if (dtype == kUInt8) code = Code::UInt;
  if (dtype == kBFloat16) code = Code::Bfloat;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * item_size(dtype)), 1};
}

DType dtype_from(nb::dlpack::dtype foreign) {
  for (int i = 0; i < kDTypeCount; ++i) {
    if (dlpack_dtype(static_cast<DType>(i)) == foreign) return static_cast<DType>(i);
  }
  fail(ErrorKind::kInvalidType, "from_dlpack",
       "no dtype matches DLPack's code {} with {} bits and {} lanes", int{foreign.code},
       int{foreign.bits}, foreign.lanes);
}

// A tensor over the array's memory, which it keeps alive.
template <class Array>
Tensor borrow(const Array& array) {
  check(array.device_type() == nb::device::cpu::value, "from_dlpack",
        "the array is on DLPack device type {}, not the CPU", array.device_type());
  const DType dtype = dtype_from(array.dtype());
  Geometry geometry;
  for (size_t axis = 0; axis < array.ndim(); ++axis) {
    geometry.shape.push_back(static_cast<int64_t>(array.shape(axis)));
    geometry.strides.push_back(array.stride(axis));
  }
  const Extent extent = extent_of(geometry.shape, geometry.strides);
  geometry.offset = -extent.begin;
  Tensor tensor = make_meta(geometry, dtype);
  if (tensor.numel() == 0) return make_host_tensor(geometry.shape, dtype);

  const int64_t item = item_size(dtype);
  const int64_t alignment = is_complex(dtype) ? item / 2 : item;
  check(reinterpret_cast<intptr_t>(array.data()) % alignment == 0, "from_dlpack",
        "the memory is not aligned for {}", dtype);
  char* first = const_cast<char*>(static_cast<const char*>(array.data())) + extent.begin * item;
  auto owner = std::make_unique<Array>(array);
  tensor.impl().storage = foreign_storage(
      first, (extent.end - extent.begin) * item,
      [](void* held) { delete static_cast<Array*>(held); }, owner.get());
  static_cast<void>(owner.release());  // NOLINT(bugprone-unused-return-value): the storage has it.
  return tensor;
}

nb::ndarray<nb::array_api> to_dlpack(const Tensor& x) {
  check_dense(x, "to_dlpack");
  check(x.place().is_cpu(), "to_dlpack", "the tensor is on {}, not the CPU", x.place().name());
  share_memory(x);
  std::array<size_t, kMaxRank> shape = {};
  std::copy(x.shape().begin(), x.shape().end(), shape.begin());
  const nb::capsule owner(new Tensor(make_alias(x)),
                          [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  return {host_data(x),       static_cast<size_t>(x.ndim()), shape.data(),          owner,
          x.strides().data(), dlpack_dtype(x.dtype()),       nb::device::cpu::value};
}

Tensor from_dlpack(nb::handle source, bool may_copy) {
  nb::ndarray<> writable;
  if (nb::try_cast(source, writable, /*convert=*/false)) return borrow(writable);
  nb::ndarray<nb::ro> read_only;
  check_type(nb::try_cast(source, read_only, /*convert=*/false), "from_dlpack",
             "a {} is neither an unused DLPack capsule nor gives one",
             Py_TYPE(source.ptr())->tp_name);
  check(may_copy, "from_dlpack", "the array is read-only, so it must be copied, and copy=False");
  return snapshot_of(borrow(read_only));
}

}  // namespace

void bind_dlpack(nb::module_& module) {
  module.def("from_dlpack", from_dlpack);
  module.def("to_dlpack", to_dlpack, nb::sig("def to_dlpack(x: Tensor, /) -> Any"));
}

}  // namespace oarlock::python
