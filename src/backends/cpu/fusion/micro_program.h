// Element-wise instructions as steps on tiles. Each step calls a loop that eager kernels use too,
// or one that rounds as two of those do, so the results are the same bit for bit.
#pragma once

#include <span>
#include <vector>

#include "backends/cpu/elementwise/loop.h"
#include "backends/cpu/elementwise/tiling.h"
#include "lazy/kernel_graph.h"

namespace oarlock::cpu {

// Null for a copy, and for what is not element-wise.
const Loop* loop_of(const Instruction& instruction);

struct MicroProgram {
  // Shorter rows are run several at a time.
  static constexpr int64_t kLongRow = 256;
  static constexpr int64_t kRegisterFileBytes = 1 << 16;
  static constexpr size_t kMostInstructions = 1000;
  // An instruction brings at most four operands and four registers.
  static constexpr size_t kMostSlots = 8 * kMostInstructions + 8;

  // Elements in memory.
  struct Operand {
    int buffer;
    int64_t offset;  // In bytes.
    int64_t item_size;
    Dims strides;  // Along `axes`.
  };

  // Slot i is the current tile of operand i. The registers follow the operands.
  struct Step {
    enum class Kind : uint8_t { kLoop, kConvert, kLoad, kLoadRepeated, kStore };
    Kind kind;
    int out;
    std::array<int, 3> in;
    decltype(Loop::run) loop = nullptr;
    ConvertPatch convert = nullptr;
  };

  // The buffers in `exposed` are operands even if they are inner.
  MicroProgram(std::span<const Instruction> instructions, const std::vector<bool>& is_inner,
               const std::vector<int>& exposed = {});

  // Steps on tiles in the cache take a fraction of the time.
  int64_t work_per_element() const { return 1 + cost / 3; }

  Dims axes;  // Their lengths, innermost first: columns, rows, then the rest.
  std::vector<Operand> operands;
  std::vector<Step> steps;
  int register_count = 0;
  int64_t widest_item = 1;
  int64_t cost = 0;  // Of the instructions as separate kernels.
  int64_t register_bytes;
  int64_t tile_columns;
  int64_t tile_rows = 1;
};

}  // namespace oarlock::cpu
