// A cached file is the binary's hash in 16 hex digits, the key, a null, and the binary. The key is
// the compiler's name as a comment, then the source. A file that does not match is made anew.
#include "backends/plugin/binaries.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "dispatch/execute.h"

namespace oarlock::plugin {
namespace {

namespace fs = std::filesystem;

std::string hash_of(std::string_view text) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(text));
}

// Empty if there is to be no cache.
fs::path cache_folder() {
  if (const char* chosen = std::getenv("OARLOCK_KERNEL_CACHE")) return chosen;
  const char* shared = std::getenv("XDG_CACHE_HOME");
  if (shared != nullptr && *shared != 0) return fs::path(shared) / "oarlock";
  const char* home = std::getenv("HOME");
  return home != nullptr && *home != 0 ? fs::path(home) / ".cache" / "oarlock" : fs::path();
}

std::string read_cached(const fs::path& path, const std::string& key) {
  std::ostringstream stream;
  stream << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string content = std::move(stream).str();
  const size_t start = hash_of({}).size() + key.size() + 1;
  if (content.size() <= start) return {};
  std::string binary = content.substr(start);
  return content.starts_with(hash_of(binary) + key + '\0') ? binary : std::string();
}

// A cache that cannot be written only costs time.
void write_cached(const fs::path& path, const std::string& key, const std::string& binary) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  const fs::path partial = fmt::format("{}.{}", path.string(), gettid());
  std::ofstream file(partial, std::ios::binary);
  file << hash_of(binary) << key << '\0' << binary;
  file.close();
  if (file) fs::rename(partial, path, ignored);
  fs::remove(partial, ignored);
}

}  // namespace

void* build_kernel(PluginDevice& device, const std::string& source, const char* name) {
  const LongKernelScope unlocked;
  const OarlockPlugin& table = device.table;
  const char* compiler = device.info->compiler;
  const std::string key = fmt::format("// {}\n{}", compiler != nullptr ? compiler : "", source);
  const fs::path folder = cache_folder();
  const fs::path path = folder / fmt::format("{}-{}.kernel", name, hash_of(key));
  std::string binary = folder.empty() ? std::string() : read_cached(path, key);
  void* kernel = nullptr;
  const auto load = [&] {
    const PluginDevice::Lock guard = device.lock();
    return table.load(device.native, binary.data(), binary.size(), name, &kernel);
  };
  if (!binary.empty() && load() == OARLOCK_OK) return kernel;

  const auto keep = [](void* state, const void* data, size_t bytes) {
    static_cast<std::string*>(state)->assign(static_cast<const char*>(data), bytes);
  };
  device.require(table.compile(device.native, source.c_str(), keep, &binary),
                 fmt::format("compile the kernel {}", name));
  device.require(load(), fmt::format("load the kernel {}", name));
  if (!folder.empty()) write_cached(path, key, binary);
  const PluginDevice::Lock guard = device.lock();
  ++device.counts.compiles;
  return kernel;
}

}  // namespace oarlock::plugin
