// Cache keys as flat 64-bit cells, which are quick to write, hash and compare. Segments, call
// signatures and backward regions are all encoded with put(), and decoded with a CellReader.
#pragma once

#include <bit>
#include <span>
#include <vector>

#include "lazy/kernel_graph.h"

namespace oarlock {

using Cells = std::vector<int64_t>;

inline void put(Cells& cells, const OpDef* op) { cells.push_back(std::bit_cast<int64_t>(op)); }

inline void put(Cells& cells, Attrs list) {
  cells.push_back(list.size());
  for (int i = 0; i < list.size(); ++i) cells.push_back(list[i]);
}

// Reads back as a Value, whose offset counts from `byte_offset` in the storage.
[[gnu::always_inline]] inline void put(Cells& cells, const TensorImpl& x, int buffer,
                                       int64_t byte_offset) {
  cells.push_back(int64_t{buffer} * (int64_t{1} << 32) + (x.shape.size() << 16) +
                  (static_cast<int>(x.dtype) << 8) + (x.contiguous ? 1 : 0));
  cells.push_back(byte_offset == 0 ? x.offset : x.offset - byte_offset / item_size(x.dtype));
  for (const int64_t size : x.shape) cells.push_back(size);
  if (x.contiguous) return;
  for (const int64_t stride : x.strides) cells.push_back(stride);
}

inline void put_absent_value(Cells& cells) { cells.push_back(INT64_MIN); }

inline constexpr int64_t kWidestItem = 16;

// Where a buffer that is first seen through `x` begins: at the first element of `x`, rounded down
// to suit every dtype if the storage has views of several.
inline int64_t byte_offset_of(const TensorImpl& x) {
  const int64_t first = x.offset * item_size(x.dtype);
  const bool is_mixed = first != 0 && x.storage->reinterpreted.load(std::memory_order_relaxed);
  return is_mixed ? first - first % kWidestItem : first;
}

// A tensor with no history on the memory of `binding`.
Tensor make_tensor(const Value& value, const Binding& binding);

class CellReader {
 public:
  explicit CellReader(std::span<const int64_t> cells) : cells_(cells) {}

  bool done() const { return next_ == cells_.size(); }
  int64_t number() { return cells_[next_++]; }
  int index() { return static_cast<int>(number()); }
  const OpDef* op() { return std::bit_cast<const OpDef*>(number()); }
  Dims list() { return numbers(number()); }
  Value value();

 private:
  Dims numbers(int64_t count);

  std::span<const int64_t> cells_;
  size_t next_ = 0;
};

struct HashCells {
  size_t operator()(const Cells& cells) const;
};

}  // namespace oarlock
