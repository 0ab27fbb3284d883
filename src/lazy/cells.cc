#include "lazy/cells.h"

namespace oarlock {

Tensor make_tensor(const Value& value, const Binding& binding) {
  Tensor x = make_meta(value);
  TensorImpl& impl = x.impl();
  impl.offset += binding.byte_offset / item_size(value.dtype);
  impl.storage = binding.storage;
  impl.place = binding.storage->place;
  return x;
}

Dims CellReader::numbers(int64_t count) {
  const std::span<const int64_t> part = cells_.subspan(std::exchange(next_, next_ + count), count);
  return {part.begin(), part.end()};
}

Value CellReader::value() {
  const int64_t head = number();
  Value value{.buffer = static_cast<int>(head >> 32)};
  if (!value.defined()) return value;
  value.dtype = static_cast<DType>(head >> 8 & 0xff);
  Geometry& geometry = value.geometry;
  geometry.offset = number();
  geometry.shape = numbers(head >> 16 & 0xff);
  geometry.strides =
      (head & 1) != 0 ? contiguous_strides(geometry.shape) : numbers(geometry.shape.size());
  return value;
}

size_t HashCells::operator()(const Cells& cells) const {
  // Hashes a sample of a long key: that usually tells keys apart, and equality reads the rest.
  constexpr size_t kMostCells = 256;
  size_t hash = cells.size();
  for (size_t i = 0; i < cells.size(); i += 1 + cells.size() / kMostCells) {
    hash = std::rotl(hash, 5) * 0x9e3779b97f4a7c15 + cells[i];
  }
  return hash;
}

}  // namespace oarlock
