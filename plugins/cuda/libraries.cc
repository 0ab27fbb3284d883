#include "libraries.h"

#include <dlfcn.h>

#include <array>
#include <mutex>

namespace oarlock::plugins::cuda {
namespace {

struct Opened {
  std::once_flag once;
  void* handle = nullptr;
  std::string error;
};

// The major versions are those of the headers.
const Opened& open(Library library) {
  static auto* const kAll = new std::array<Opened, 5>;
  Opened& opened = (*kAll)[static_cast<size_t>(library)];
  std::call_once(opened.once, [&] {
    const std::string major = std::to_string(CUDA_VERSION / 1000);
    const std::array<std::string, 5> names = {"libcuda.so.1", "libnvrtc.so." + major,
                                              "libcublas.so." + major, "libcudnn.so.9",
                                              "libnccl.so.2"};
    opened.handle = dlopen(names[static_cast<size_t>(library)].c_str(), RTLD_NOW | RTLD_LOCAL);
    if (opened.handle == nullptr) opened.error = dlerror();
  });
  return opened;
}

}  // namespace

bool is_installed(Library library) { return open(library).handle != nullptr; }

void* symbol_of(Library library, const char* name) {
  const Opened& opened = open(library);
  if (opened.handle == nullptr) {
    const bool is_driver = library == Library::kDriver;
    throw Failure((is_driver ? "NVIDIA's driver is not installed: "
                             : "a library of the CUDA toolkit is not on LD_LIBRARY_PATH: ") +
                  opened.error);
  }
  void* symbol = dlsym(opened.handle, name);
  if (symbol == nullptr) throw Failure(std::string("NVIDIA's software is too old: ") + dlerror());
  return symbol;
}

void require(CUresult status, const char* call) {
  if (status == CUDA_SUCCESS) return;
  const char* text = nullptr;
  OARLOCK_FUNCTION(kDriver, cuGetErrorString)(status, &text);
  throw Failure(std::string(call) + ": " + (text != nullptr ? text : std::to_string(status)),
                status == CUDA_ERROR_OUT_OF_MEMORY);
}

}  // namespace oarlock::plugins::cuda
