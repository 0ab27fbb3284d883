#include "program/formats/paddle/tensor_desc.h"

#include <algorithm>
#include <array>
#include <protozero/pbf_writer.hpp>

#include "program/formats/paddle/protobuf.h"

namespace oarlock::program::paddle_format {
namespace {

enum Field : uint8_t { kDataType = 1, kDims = 2 };

// In the order of DType.
constexpr std::array<int, kDTypeCount> kCodes = {0, 20, 21, 1, 2, 3, 4, 22, 5, 6, 23, 24};

}  // namespace

std::optional<DType> dtype_of_code(int64_t code) {
  const auto* found = std::ranges::find(kCodes, code);
  if (found == kCodes.end()) return std::nullopt;
  return static_cast<DType>(found - kCodes.begin());
}

Type read_tensor_desc(std::string_view message) {
  Type type;
  for (Message desc(message); desc.next();) {
    if (desc.field() == kDataType) type.dtype = dtype_of_code(desc.integer());
    if (desc.field() != kDims) continue;
    check(type.shape.size() < kMaxRank, {}, "a shape has more than {} axes", kMaxRank);
    type.shape.push_back(std::max<int64_t>(desc.integer(), -1));
  }
  return type;
}

std::string write_tensor_desc(DType dtype, const Shape& shape) {
  std::string message;
  protozero::pbf_writer writer(message);
  writer.add_enum(kDataType, kCodes[static_cast<int>(dtype)]);
  for (const int64_t size : shape) writer.add_int64(kDims, size);
  return message;
}

}  // namespace oarlock::program::paddle_format
