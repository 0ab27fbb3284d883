// A safetensors file is the header's length in 8 bytes, a JSON header, and then the tensors'
// bytes with no gaps. The header maps each name to {"dtype", "shape", "data_offsets"}.
#include "io/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "core/check.h"
#include "core/shape.h"
#include "core/tensor_impl.h"
#include "io/atomic_file.h"
#include "io/chunks.h"
#include "io/file.h"
#include "io/file_kind.h"
#include "io/json_tree.h"
#include "oarlock/io.h"
#include "oarlock/ops/creation/from_host.h"

namespace oarlock {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr int64_t kLengthBytes = 8;
constexpr int64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr std::string_view kMetadataKey = "__metadata__";
// In the order of DType.
constexpr std::array<std::string_view, kDTypeCount - 1> kDTypeCodes = {
    "BOOL", "U8", "I8", "I16", "I32", "I64", "F16", "BF16", "F32", "F64", "C64"};
static_assert(static_cast<size_t>(kComplex128) == kDTypeCodes.size());

struct Entry {
  std::string name;
  DType dtype;
  Shape shape;
  int64_t begin = 0;
  int64_t end = 0;
};

int64_t byte_count(const Shape& shape, DType dtype) {
  return checked_multiply(checked_numel(shape), item_size(dtype));
}

// The widest elements come first, so that every tensor is aligned for readers that map the file.
std::vector<Entry> lay_out(const StateDict& state) {
  std::vector<Entry> entries;
  for (const auto& [name, tensor] : state) {
    check(name != kMetadataKey, "", "the name '{}' is reserved", name);
    check(tensor.defined(), "", "'{}' is an undefined tensor", name);
    check_type(tensor.dtype() != kComplex128, "", "'{}' is complex128, which the format lacks",
               name);
    entries.push_back({name, tensor.dtype(), tensor.shape()});
  }
  std::stable_sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return item_size(a.dtype) > item_size(b.dtype);
  });
  int64_t offset = 0;
  for (Entry& entry : entries) {
    entry.begin = offset;
    entry.end = offset = checked_add(offset, byte_count(entry.shape, entry.dtype));
  }
  return entries;
}

// The place comes first, so that a list is never left to its own destructor. See JsonTree.
void fill(Json& place, const Dims& sizes) {
  place = std::vector<int64_t>(sizes.begin(), sizes.end());
}

std::string write_header(const std::vector<Entry>& entries, const Metadata& metadata) {
  JsonTree tree;
  Json& header = tree.root;
  if (!metadata.empty()) header[kMetadataKey] = metadata;
  for (const Entry& entry : entries) {
    // Not null at first: a null that fails to become an object cannot be destroyed.
    Json& fields = header[entry.name] = Json::object();
    fields["dtype"] = kDTypeCodes[static_cast<size_t>(entry.dtype)];
    fill(fields["shape"], entry.shape);
    fill(fields["data_offsets"], {entry.begin, entry.end});
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::type_error& error) {
    fail(ErrorKind::kInvalidArgument, "", "names must be UTF-8: {}", error.what());
  }
  text.resize(ceil_div(std::ssize(text), kLengthBytes) * kLengthBytes, ' ');
  check(std::ssize(text) <= kMaxHeaderBytes, "", "a header of {} bytes is too long", text.size());
  return text;
}

Dims read_sizes(const std::string& name, const Json& fields, const char* key) {
  const auto list = fields.find(key);
  check(list != fields.end() && list->is_array(), "", "'{}' has no list '{}'", name, key);
  Dims sizes;
  for (const Json& size : *list) {
    check(size.is_number_unsigned() && size.get<uint64_t>() <= INT64_MAX, "",
          "the {} of '{}' must be integers from 0 to 2^63 - 1", key, name);
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

DType read_dtype(const std::string& name, const Json& fields) {
  const auto field = fields.find("dtype");
  check(field != fields.end() && field->is_string(), "", "'{}' has no dtype", name);
  const auto& code = field->get_ref<const std::string&>();
  if (code == "U16") return kBFloat16;  // NumPy has no bfloat16, so Paddle writes its bits.
  const auto* known = std::find(kDTypeCodes.begin(), kDTypeCodes.end(), code);
  check(known != kDTypeCodes.end(), "", "'{}' has the unsupported dtype {}", name, code);
  return static_cast<DType>(known - kDTypeCodes.begin());
}

Entry read_entry(const std::string& name, const Json& fields) {
  const Dims offsets = read_sizes(name, fields, "data_offsets");
  check(offsets.size() == 2, "", "'{}' has {} data_offsets, not two", name, offsets.size());
  Entry entry{name, read_dtype(name, fields), read_sizes(name, fields, "shape"), offsets[0],
              offsets[1]};
  const int64_t bytes = byte_count(entry.shape, entry.dtype);
  check(entry.end - entry.begin == bytes, "",
        "'{}' of shape {} and dtype {} needs {} bytes, but has data_offsets {}", name, entry.shape,
        entry.dtype, bytes, offsets);
  return entry;
}

// The format allows only strings. Other writers' mistakes there need not cost the tensors.
Metadata read_metadata(const Json& header) {
  Metadata metadata;
  const auto found = header.find(kMetadataKey);
  if (found == header.end() || !found->is_object()) return metadata;
  for (const auto& [key, value] : found->get_ref<const Json::object_t&>()) {
    if (value.is_string()) metadata.emplace(key, value.get<std::string>());
  }
  return metadata;
}

// The entries in file order, known to cover the rest of the file exactly.
std::vector<Entry> read_header(InputFile& file, FunctionRef<void(Metadata&&)> inspect) {
  int64_t length = 0;
  file.read(&length, kLengthBytes);
  check(length >= 0 && length <= std::min(kMaxHeaderBytes, file.size() - kLengthBytes), "",
        "a file of {} bytes claims a header of {}; is it safetensors?", file.size(),
        static_cast<uint64_t>(length));
  std::string text(length, ' ');
  file.read(text.data(), length);
  const JsonTree tree(text, "the header");
  const Json& header = tree.root;
  inspect(read_metadata(header));

  std::vector<Entry> entries;
  for (const auto& [name, fields] : header.get_ref<const Json::object_t&>()) {
    if (name != kMetadataKey) entries.push_back(read_entry(name, fields));
  }
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return std::pair(a.begin, a.end) < std::pair(b.begin, b.end);
  });
  int64_t covered = 0;
  for (const Entry& entry : entries) {
    check(entry.begin == covered, "", "'{}' starts at byte {}, but the data before it ends at {}",
          entry.name, entry.begin, covered);
    covered = entry.end;
  }
  const int64_t available = file.size() - kLengthBytes - length;
  check(covered == available, "", "the header describes {} bytes of data, but the file has {}",
        covered, available);
  return entries;
}

std::vector<Entry> checked_header(InputFile& file, const std::string& path,
                                  FunctionRef<void(Metadata&&)> inspect) try {
  return read_header(file, inspect);
} catch (Error& error) {
  if (error.kind() != ErrorKind::kInvalidArgument) throw;
  const std::string_view kind = guess_file_kind(file.head(kTellingBytes));
  const bool is_pickle = kind.starts_with("a pickle");
  error.add_note(kind.empty() || kind == "a safetensors file"
                     ? fmt::format("The file is '{}'.", path)
                     : fmt::format("'{}' seems to be {}.", path,
                                   is_pickle ? "a pickle, which paddle.load reads" : kind));
  throw;
}

// Kernels count on every bool being 0 or 1.
void normalise_bools(const Entry& entry, uint8_t* bytes) {
  if (entry.dtype != kBool) return;
  for (int64_t i = 0; i < entry.end - entry.begin; ++i) {
    if (bytes[i] > 1) bytes[i] = 1;
  }
}

Tensor tensor_in(const std::shared_ptr<char>& pages, int64_t offset, const Entry& entry) {
  auto* bytes = reinterpret_cast<uint8_t*>(pages.get() + offset);
  normalise_bools(entry, bytes);
  if (offset % item_size(entry.dtype) != 0) return from_host(bytes, entry.shape, entry.dtype);
  using Owner = std::shared_ptr<char>;
  Tensor tensor = make_meta(entry.shape, entry.dtype);
  tensor.impl().storage = foreign_storage(
      bytes, entry.end - entry.begin, [](void* owner) { delete static_cast<Owner*>(owner); },
      new Owner(pages));
  return tensor;
}

}  // namespace

void write_safetensors(const StateDict& state, const Metadata& metadata, const std::string& path) {
  const std::vector<Entry> entries = lay_out(state);
  const std::string header = write_header(entries, metadata);
  const int64_t length = std::ssize(header);
  AtomicFile file(path);
  file.write(&length, kLengthBytes);
  file.write(header.data(), length);
  for (const Entry& entry : entries) {
    const Tensor& tensor = state.at(entry.name);
    for (int64_t done = 0; done < tensor.numel();) {
      const Tensor chunk = read_chunk(tensor, done, tensor.numel());
      file.write(host_data(chunk), chunk.numel() * item_size(entry.dtype));
      done += chunk.numel();
    }
  }
  file.commit();
}

StateDict read_safetensors(const std::string& path, FunctionRef<void(Metadata&&)> inspect) {
  InputFile file(path);
  const std::vector<Entry> entries = checked_header(file, path, inspect);
  StateDict state;
  for (const Entry& entry : entries) {
    Tensor tensor = make_host_tensor(entry.shape, entry.dtype);
    file.read(host_data(tensor), entry.end - entry.begin);
    normalise_bools(entry, host_data<uint8_t>(tensor));
    state.emplace(entry.name, std::move(tensor));
  }
  return state;
}

void save_safetensors(const StateDict& state, const std::string& path) try {
  write_safetensors(state, {}, path);
} catch (Error& error) {
  error.called_from("save_safetensors");
  throw;
}

StateDict load_safetensors(const std::string& path) try {
  return read_safetensors(path, [](const Metadata& /*unused*/) {});
} catch (Error& error) {
  error.called_from("load_safetensors");
  throw;
}

StateDict map_safetensors(const std::string& path) try {
  InputFile file(path);
  const std::vector<Entry> entries = checked_header(file, path, [](const Metadata& /*unused*/) {});
  const std::shared_ptr<char> pages = file.map();
  StateDict state;
  for (const Entry& entry : entries) {
    state.emplace(entry.name,
                  tensor_in(pages, file.size() - entries.back().end + entry.begin, entry));
  }
  return state;
} catch (Error& error) {
  error.called_from("map_safetensors");
  throw;
}

}  // namespace oarlock
