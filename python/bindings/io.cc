// Checkpoints in the safetensors format, and what Python needs to stream pickled ones.
#include "oarlock/io.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/support/casters.h"
#include "core/tensor_impl.h"
#include "dispatch/execute.h"
#include "dispatch/host_read.h"
#include "io/atomic_file.h"
#include "io/chunks.h"
#include "io/file_kind.h"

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

nb::bytes chunk_bytes(nb::handle tensor, int64_t begin, int64_t end) {
  refuse_if_exporting("reads a tensor's value");
  const Tensor chunk = read_chunk(nb::cast<Tensor>(tensor), begin, end);
  return nb::steal<nb::bytes>(checked(
      PyBytes_FromStringAndSize(host_data<char>(chunk), chunk.numel() * item_size(chunk.dtype()))));
}

// Unlike DLPack, this does not mark the memory as shared. So the caller must go on to use either
// the array or the tensor, not both.
nb::ndarray<nb::numpy, uint8_t> memory_of(nb::handle tensor) {
  check_type(is_tensor(tensor.ptr()), "memory_of", "expected a tensor");
  const Tensor host = readable(unwrap(tensor.ptr()), unwrap(tensor.ptr()).dtype());
  const nb::capsule owner(new Tensor(make_alias(host)),
                          [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  return {host_data(host), {static_cast<size_t>(host.numel() * item_size(host.dtype()))}, owner};
}

// With errno, Python picks the subclass of OSError, such as PermissionError.
void raise_system_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const SystemError& error) {
    if (PyObject* arguments =
            Py_BuildValue("iN", error.code(), PyUnicode_FromFormat("%s", error.what()))) {
      PyErr_SetObject(PyExc_OSError, arguments);
      Py_DECREF(arguments);
    }
  }
}

// A stream for Python. close() destroys the file, which a traceback would otherwise keep.
struct PyAtomicFile {
  std::shared_ptr<AtomicFile> file;

  std::shared_ptr<AtomicFile> open() const {
    check(file != nullptr, "", "the file is closed");
    return file;
  }
};

void write_to(const PyAtomicFile& self, const nb::bytes& data) {
  const std::shared_ptr<AtomicFile> file = self.open();
  const std::string_view bytes(data.c_str(), data.size());
  const LongKernelScope unlocked;
  file->write(bytes.data(), std::ssize(bytes));
}

void commit(const std::vector<PyAtomicFile>& streams) {
  std::vector<AtomicFile*> files;
  files.reserve(streams.size());
  for (const PyAtomicFile& stream : streams) files.push_back(stream.open().get());
  const LongKernelScope unlocked;
  AtomicFile::commit_together(files);
}

}  // namespace

void bind_io(nb::module_& module) {
  nb::register_exception_translator(raise_system_error);
  nb::class_<PyAtomicFile>(module, "AtomicFile")
      .def("__init__",
           [](PyAtomicFile* self, nb::handle path) {
             new (self) PyAtomicFile{std::make_shared<AtomicFile>(path_of(path))};
           })
      .def("write", write_to)
      .def("close", [](PyAtomicFile& self) { self.file.reset(); })
      .def_static("commit_together", commit);
  module.def("read_chunk", chunk_bytes,
             nb::sig("def read_chunk(tensor: Tensor, begin: int, end: int, /) -> bytes"));
  module.def("uninitialised_tensor", make_host_tensor);
  module.def("memory_of", memory_of, nb::sig("def memory_of(tensor: Tensor, /) -> Any"));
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
