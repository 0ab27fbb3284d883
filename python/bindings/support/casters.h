// Lets nanobind functions take and return Tensor, DType and Dims.
#pragma once

#include <vector>

#include "bindings/interop.h"
#include "bindings/program/exporter.h"

namespace oarlock::python {

// A nanobind caster must not throw, so an error in `read` counts as a mismatch.
template <class T>
bool read_quietly(std::optional<T> (*read)(PyObject*), PyObject* object, T& value) noexcept {
  try {
    std::optional<T> found = read(object);
    if (found) value = std::move(*found);
    return found.has_value();
  } catch (...) {
    return false;
  }
}

using OptionalTensors = std::vector<std::optional<Tensor>>;

// None becomes an undefined tensor.
inline std::vector<Tensor> with_gaps(const OptionalTensors& tensors) {
  std::vector<Tensor> result;
  result.reserve(tensors.size());
  for (const std::optional<Tensor>& tensor : tensors) result.push_back(tensor.value_or(Tensor()));
  return result;
}

}  // namespace oarlock::python

namespace nanobind::detail {

template <>
struct type_caster<oarlock::Tensor> {
  NB_TYPE_CASTER(oarlock::Tensor, const_name("Tensor"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (!oarlock::python::is_tensor(source.ptr())) return false;
    if (oarlock::python::is_exporting()) {
      oarlock::python::note_unexportable_use();
      return false;
    }
    value = oarlock::python::unwrap(source.ptr());
    return true;
  }
  static handle from_cpp(const oarlock::Tensor& tensor, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return oarlock::python::wrap(tensor);
  }
};

template <>
struct type_caster<oarlock::DType> {
  NB_TYPE_CASTER(oarlock::DType, io_name("DTypeLike", "dtype"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return oarlock::python::read_quietly(oarlock::python::read_dtype, source.ptr(), value);
  }
  static handle from_cpp(oarlock::DType dtype, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return oarlock::python::dtype_object(dtype).inc_ref();
  }
};

template <>
struct type_caster<oarlock::Dims> {
  NB_TYPE_CASTER(oarlock::Dims, io_name("IntsLike", "list[int]"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return oarlock::python::read_quietly(oarlock::python::read_integers, source.ptr(), value);
  }
  static handle from_cpp(const oarlock::Dims& dims, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return oarlock::python::guarded([&] {
      list sizes;
      for (const int64_t size : dims) sizes.append(size);
      return sizes.release().ptr();
    });
  }
};

}  // namespace nanobind::detail
