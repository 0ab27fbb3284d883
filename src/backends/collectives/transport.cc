#include "backends/collectives/transport.h"

#include <dlfcn.h>

#include <filesystem>

#include "backends/plugin/loader.h"
#include "core/check.h"

namespace oarlock::distributed {
namespace {

const OarlockTransport* load() {
  const char* chosen = std::getenv("OARLOCK_TRANSPORT");
  const std::string path =
      chosen != nullptr ? chosen : plugin::path_beside_library("liboarlock_transport_mpi.so");
  if (chosen == nullptr && !std::filesystem::exists(path)) {
    fail(ErrorKind::kUnavailable, {},
         "several ranks need MPI, and this Oarlock was built without it; install it, as with "
         "`apt-get install libopenmpi-dev`, and build Oarlock again");
  }
  // MPI's own plug-ins may look for its symbols.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = library != nullptr ? dlsym(library, "oarlock_transport") : nullptr;
  if (entry == nullptr) {
    fail(ErrorKind::kUnavailable, {}, "the transport between ranks cannot be loaded: {}",
         dlerror());
  }
  const OarlockTransport* table = reinterpret_cast<decltype(&oarlock_transport)>(entry)();
  if (table == nullptr || table->version != OARLOCK_TRANSPORT_VERSION ||
      table->size < sizeof(OarlockTransport)) {
    fail(ErrorKind::kUnavailable, {}, "{} is not built for version {} of oarlock/transport.h", path,
         OARLOCK_TRANSPORT_VERSION);
  }
  return table;
}

}  // namespace

const OarlockTransport& transport() {
  static const OarlockTransport* const kTable = load();
  return *kTable;
}

void require(OarlockStatus status, std::string_view what) {
  if (status == OARLOCK_OK) return;
  fail(ErrorKind::kExternal, {}, "the transport could not {}: {}", what, transport().last_error());
}

}  // namespace oarlock::distributed
