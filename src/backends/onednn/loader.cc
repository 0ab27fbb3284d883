#include "backends/onednn/loader.h"

#include <dlfcn.h>

#include <climits>
#include <cstdlib>

#include "backends/library.h"

namespace oarlock::onednn {
namespace {

// The module lies beside this library. The path is resolved at start-up, because it may be
// relative to a working directory that the program leaves.
std::string find_module() {
  Dl_info library;
  char resolved[PATH_MAX];
  if (dladdr(reinterpret_cast<void*>(&find_module), &library) == 0 ||
      realpath(library.dli_fname, resolved) == nullptr) {
    return {};
  }
  const std::string path = resolved;
  return path.substr(0, path.rfind('/')) + "/liboarlock_onednn.so";
}
const std::string kModulePath = find_module();

const Module* open_module() {
  void* handle = kModulePath.empty() ? nullptr : dlopen(kModulePath.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return nullptr;
  void* entry = dlsym(handle, "oarlock_onednn_module");
  return entry == nullptr ? nullptr : reinterpret_cast<decltype(&oarlock_onednn_module)>(entry)();
}

}  // namespace

const Module* load() { return load_once<open_module>(); }

std::string version() { return load() != nullptr ? load()->version : ""; }

}  // namespace oarlock::onednn
