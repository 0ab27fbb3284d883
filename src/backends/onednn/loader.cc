#include "backends/onednn/loader.h"

#include <dlfcn.h>
#include <omp.h>

#include <climits>
#include <cstdlib>

#include "core/parallel.h"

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

template <class... Args>
int limited_sgemm(Args... args) {
  const ThreadLimit limit;
  return load()->sgemm(args...);
}

}  // namespace

const Module* load() {
  static const Module* const module = open_module();
  return module;
}

std::string version() { return load() != nullptr ? load()->version : ""; }

Sgemm sgemm_function() {
  const Sgemm limited = &limited_sgemm;
  return load() != nullptr ? limited : nullptr;
}

ThreadLimit::ThreadLimit() : previous_(omp_get_max_threads()) {
  omp_set_num_threads(available_threads());
}

ThreadLimit::~ThreadLimit() { omp_set_num_threads(previous_); }

}  // namespace oarlock::onednn
