#include "program/formats/oarlock/file.h"

#include <charconv>
#include <filesystem>

#include "core/check.h"
#include "core/tensor_impl.h"
#include "dispatch/host_read.h"
#include "io/crc32.h"
#include "io/safetensors.h"
#include "oarlock/ops/creation/from_host.h"
#include "program/formats/load.h"
#include "program/formats/locate.h"
#include "program/formats/oarlock/parse.h"

namespace oarlock::program::oarlock_format {
namespace {

constexpr const char* kSuffix = ".oarlock";
constexpr const char* kFormat = "oarlock.program";
constexpr int64_t kVersion = 1;

std::string checksum(const void* data, int64_t count) {
  return fmt::format("{:08x}", crc32(data, count));
}

std::string checksum(const Tensor& x) {
  return checksum(host_data(readable(x, x.dtype())), x.numel() * item_size(x.dtype()));
}

Tensor reinterpreted(const Tensor& x, const Shape& shape, DType dtype) {
  return from_host(host_data(readable(x, x.dtype())), shape, dtype);
}

// Safetensors has no complex128, so its parts go in a vector of float64.
Tensor storable(const Tensor& x) {
  return x.dtype() == kComplex128 ? reinterpreted(x, {2 * x.numel()}, kFloat64) : x;
}

Tensor restored(const Tensor& x, const StoredTensor& wanted) {
  const bool is_parts = wanted.dtype == kComplex128 && x.dtype() == kFloat64 &&
                        x.numel() == checked_multiply(2, checked_numel(wanted.shape));
  return is_parts ? reinterpreted(x, wanted.shape, kComplex128) : x;
}

const std::string& entry(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  check(found != metadata.end(), {}, "its metadata has no '{}', so it is damaged or no program",
        key);
  return found->second;
}

void check_version(const Metadata& metadata) {
  check(entry(metadata, "format") == kFormat, {}, "its format is not '{}'", kFormat);
  const std::string& text = entry(metadata, "version");
  int64_t version = 0;
  std::from_chars(text.data(), text.data() + text.size(), version);
  check(version >= 1 && std::to_string(version) == text, {}, "its version '{}' is damaged", text);
  check(version <= kVersion, {},
        "it has format version {}, which is newer than this release's {}; upgrade Oarlock", version,
        kVersion);
}

Contents read_contents(const std::string& path) {
  Metadata metadata;
  const StateDict state = read_safetensors(path, [&](Metadata found) {
    check_version(found);
    metadata = std::move(found);
  });
  const std::string& text = entry(metadata, "program");
  check(entry(metadata, "crc32") == checksum(text.data(), std::ssize(text)), {},
        "the program is damaged: its checksum does not match");
  Contents contents{parse(text)};
  for (const StoredTensor& wanted : contents.definition->tensors) {
    const std::string& name = wanted.names[0];
    const auto found = state.find(name);
    check(found != state.end(), {}, "the tensor '{}' is missing", name);
    contents.tensors.push_back(restored(found->second, wanted));
  }
  check_tensors(*contents.definition, contents.tensors);
  check(state.size() == contents.tensors.size(), {}, "it has {} tensors, but its program lists {}",
        state.size(), contents.tensors.size());
  for (const auto& [name, tensor] : state) {
    check(entry(metadata, "crc32:" + name) == checksum(tensor), {},
          "the tensor '{}' is damaged: its checksum does not match", name);
  }
  return contents;
}

}  // namespace

void write_file(const Contents& contents, const std::string& prefix) {
  check(std::filesystem::path(prefix).has_filename(), {},
        "'{}' names no file; give a path such as 'folder/model'", prefix);
  const Definition& definition = *contents.definition;
  check_tensors(definition, contents.tensors);
  Metadata metadata{{"format", kFormat},
                    {"version", std::to_string(kVersion)},
                    {"program", definition.text},
                    {"crc32", checksum(definition.text.data(), std::ssize(definition.text))}};
  StateDict state;
  for (size_t i = 0; i < contents.tensors.size(); ++i) {
    const std::string& name = definition.tensors[i].names[0];
    state[name] = storable(make_alias(contents.tensors[i]));
    metadata["crc32:" + name] = checksum(state[name]);
  }
  write_safetensors(state, metadata, prefix + kSuffix);
  note_saved({prefix, kSuffix});
}

Contents read_file(const std::string& prefix) {
  const std::string path = prefix + kSuffix;
  return naming_file(path, [&] { return read_contents(path); });
}

}  // namespace oarlock::program::oarlock_format
