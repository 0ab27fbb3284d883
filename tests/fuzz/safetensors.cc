// Any bytes either load, the same way by both readers, or are an Error.
#include <fstream>

#include "oarlock/oarlock.h"
#include "scratch_file.h"

namespace {

using namespace oarlock;

std::optional<std::string> contents(StateDict (*read)(const std::string&),
                                    const std::string& path) {
  try {
    std::string all;
    for (const auto& [name, x] : read(path)) {
      std::string bytes(x.numel() * item_size(x.dtype()), '\0');
      x.copy_to_host(bytes.data(), x.dtype());
      all += name;
      all += bytes;
    }
    return all;
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const ScratchFile kFile;
  std::ofstream(kFile.path).write(reinterpret_cast<const char*>(data), static_cast<int64_t>(size));
  if (contents(load_safetensors, kFile.path) != contents(map_safetensors, kFile.path)) std::abort();
  return 0;
}
