// Checkpoints in the safetensors format.
#include "oarlock/io.h"

#include <nanobind/stl/string.h>

#include "io/file_kind.h"
#include "tensor_caster.h"

namespace oarlock::python {
namespace {

void save(const nb::dict& state, nb::handle path) {
  StateDict tensors;
  for (const auto& [key, value] : state) {
    std::string name;
    check_type(nb::try_cast(key, name) && is_tensor(value.ptr()), "save_safetensors",
               "expected tensors by name, but {} is a {}", nb::repr(key).c_str(),
               Py_TYPE(value.ptr())->tp_name);
    tensors.emplace(std::move(name), unwrap(value.ptr()));
  }
  save_safetensors(tensors, path_of(path));
}

nb::dict load(nb::handle path, bool mmap) {
  nb::dict state;
  for (const auto& [name, tensor] : (mmap ? map_safetensors : load_safetensors)(path_of(path))) {
    state[nb::cast(name)] = tensor;
  }
  return state;
}

}  // namespace

void bind_io(nb::module_& module) {
  module.def("save_safetensors", save, nb::arg("state"), nb::arg("path"),
             nb::sig("def save_safetensors(state: dict[str, Tensor], path: str | "
                     "os.PathLike[str]) -> None"),
             "Writes tensors by name. Missing directories are created, and a failure leaves an "
             "existing file as it was.");
  module.def("load_safetensors", load, nb::arg("path"), nb::kw_only(), nb::arg("mmap") = false,
             nb::sig("def load_safetensors(path: str | os.PathLike[str], *, mmap: bool = False) -> "
                     "dict[str, Tensor]"),
             "The tensors of a safetensors file, by name. A damaged file is a ValueError. "
             "With `mmap` they lie in the file's pages, which are read on first use; the file must "
             "then not be changed in place.");
  module.def("guess_file_kind", [](const nb::bytes& head) {
    return std::string(guess_file_kind({head.c_str(), head.size()}));
  });
}

}  // namespace oarlock::python
