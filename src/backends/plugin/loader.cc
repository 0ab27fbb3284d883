#include "backends/plugin/loader.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <sstream>

#include "core/check.h"
#include "oarlock/runtime.h"
#include "op/registry.h"

namespace oarlock::plugin {
namespace {

namespace fs = std::filesystem;

// Resolved at start-up, because it may be relative to a working directory that the program leaves.
fs::path find_own_folder() {
  Dl_info library;
  std::error_code ignored;
  if (dladdr(reinterpret_cast<void*>(&find_own_folder), &library) == 0) return {};
  return fs::canonical(library.dli_fname, ignored).parent_path();
}
const fs::path kOwnFolder = find_own_folder();

int64_t flag_named(const char* name) {
  try {
    return std::visit([](auto value) { return static_cast<int64_t>(value); }, get_flag(name));
  } catch (const Error&) {
    return 0;
  }
}
constexpr OarlockHost kHost{sizeof(OarlockHost), OARLOCK_PLUGIN_VERSION, flag_named};

template <class... Functions>
bool has_all(Functions... functions) {
  return ((functions != nullptr) && ...);
}

template <class... Functions>
bool has_all_or_none(Functions... functions) {
  return has_all(functions...) || ((functions == nullptr) && ...);
}

// Null if the table is sound.
const char* fault_in(const OarlockPlugin& t) {
  const std::string_view type = t.type != nullptr ? t.type : "";
  if (type.empty() || type == "cpu" || type.find(':') != std::string_view::npos) {
    return "its type must be a name other than 'cpu', with no colon";
  }
  if (!has_all(t.last_error, t.count_devices, t.open_device, t.allocate, t.free, t.upload,
               t.download, t.synchronize)) {
    return "it lacks one of last_error, count_devices, open_device, allocate, free, upload, "
           "download and synchronize";
  }
  if (!has_all_or_none(t.create_stream, t.record_event, t.wait_event, t.query_event, t.time_events,
                       t.destroy_event)) {
    return "it has only some of the functions for streams and events";
  }
  if (!has_all_or_none(t.compile, t.load, t.launch)) {
    return "it has only some of compile, load and launch";
  }
  if (!has_all_or_none(t.begin_capture, t.end_capture, t.replay, t.destroy_graph) ||
      (has_all(t.replay) && !has_all(t.create_stream, t.launch))) {
    return "it has only some of the functions that graphs need";
  }
  if (!has_all_or_none(t.name_communicator, t.create_communicator, t.run_collective) ||
      (has_all(t.run_collective) && !has_all(t.create_stream))) {
    return "it has only some of the functions that collectives need";
  }
  return nullptr;
}

Library open_library(const fs::path& path) {
  Library library{path};
  const auto refused = [&](std::string error) {
    library.error = std::move(error);
    return library;
  };
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return refused(dlerror());
  auto* init =
      reinterpret_cast<decltype(&oarlock_plugin_init)>(dlsym(handle, "oarlock_plugin_init"));
  if (init == nullptr) return refused("it does not export oarlock_plugin_init");
  const OarlockPlugin* table = nullptr;
  if (init(&kHost, &table) != OARLOCK_OK || table == nullptr) {
    return refused("its oarlock_plugin_init failed");
  }
  if (table->version != OARLOCK_PLUGIN_VERSION) {
    return refused(
        fmt::format("it is built for version {} of the interface, and this is version {}",
                    table->version, OARLOCK_PLUGIN_VERSION));
  }
  std::memcpy(&library.table, table, std::min(table->size, sizeof(OarlockPlugin)));
  for (auto name = library.table.unsupported_ops; name != nullptr && *name != nullptr; ++name) {
    if (find_op(*name) == nullptr)
      return refused(fmt::format("unsupported_ops lists '{}', which is no op", *name));
  }
  const char* fault = fault_in(library.table);
  return fault != nullptr ? refused(fault) : library;
}

void open_folder(const fs::path& folder, std::string_view prefix, std::vector<Library>& found) {
  std::error_code error;
  std::vector<fs::path> paths;
  for (const fs::path& path : fs::directory_iterator(folder, error)) {
    if (path.extension() == ".so" && path.filename().string().starts_with(prefix)) {
      paths.push_back(path);
    }
  }
  if (error) found.push_back({folder, {}, error.message()});
  std::ranges::sort(paths);
  for (const fs::path& path : paths) found.push_back(open_library(path));
}

std::vector<Library> open_all() {
  std::vector<Library> found;
  const char* listed = std::getenv("OARLOCK_PLUGIN_PATH");
  std::istringstream folders(listed != nullptr ? listed : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (!folder.empty()) open_folder(folder, "", found);
  }
  open_folder(kOwnFolder, "liboarlock_plugin_", found);
  for (auto library = found.begin(); library != found.end(); ++library) {
    const auto first = std::find_if(found.begin(), library, [&](const Library& other) {
      return other.error.empty() && library->error.empty() &&
             std::strcmp(other.table.type, library->table.type) == 0;
    });
    if (first != library) library->error = fmt::format("{} has the same type", first->path);
  }
  return found;
}

}  // namespace

std::string path_beside_library(std::string_view name) { return kOwnFolder / name; }

const std::vector<Library>& libraries() {
  static const auto* const kLibraries = new std::vector<Library>(open_all());
  return *kLibraries;
}

}  // namespace oarlock::plugin
