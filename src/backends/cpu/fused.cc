// Choosing the instructions of a micro-program, and running it tile by tile.
#include <algorithm>
#include <cstdlib>
#include <unordered_map>

#include "backends/cpu/micro_program.h"
#include "core/parallel.h"
#include "dispatch/fusion.h"

namespace oarlock {
namespace cpu {
namespace {

class TiledKernel : public FusedKernel {
 public:
  explicit TiledKernel(MicroProgram program) : program_(std::move(program)) {
    const int registers = std::max(program_.register_count, 1);
    const int64_t room = std::min<int64_t>(MicroProgram::kRegisterFileBytes / registers,
                                           registers <= 4 ? 4096 : 2048);
    register_bytes_ = room - room % (room >= 64 ? 64 : 16);
    const int64_t elements = register_bytes_ / program_.widest_item;
    const Dims& axes = program_.axes;
    tile_columns_ = std::min(axes[0], elements);
    if (axes[0] < MicroProgram::kLongRow) tile_rows_ = std::min(axes[1], elements / tile_columns_);
    tiles_ = axes;
    tiles_[0] = ceil_div(axes[0], tile_columns_);
    tiles_[1] = ceil_div(axes[1], tile_rows_);
    tile_count_ = product(tiles_, 0, tiles_.size());
  }

  void run(const Storage* buffers) const override {
    parallel_for(tile_count_, tile_rows_ * tile_columns_ * program_.cost,
                 [&](int64_t begin, int64_t end) { run_tiles(buffers, begin, end); });
  }

 private:
  struct Tile {
    int64_t rows;
    int64_t columns;
    bool operator==(const Tile&) const = default;
  };

  void run_tiles(const Storage* buffers, int64_t begin, int64_t end) const {
    alignas(64) std::array<char, MicroProgram::kRegisterFileBytes> registers;
    std::array<char*, MicroProgram::kMostSlots> slots;
    std::array<bool, MicroProgram::kMostSlots> moved;
    const size_t operands = program_.operands.size();
    for (int i = 0; i < program_.register_count; ++i) {
      slots[operands + i] = registers.data() + i * register_bytes_;
    }
    Tile previous{};
    for (int64_t index = begin; index < end; ++index) {
      std::array<int64_t, kMaxRank> corner;
      const int rank = index == 0 ? 0 : tiles_.size();
      for (int64_t axis = 0, rest = index; axis < rank; rest /= tiles_[axis++]) {
        corner[axis] = rest % tiles_[axis] *
                       (axis == 0   ? tile_columns_
                        : axis == 1 ? tile_rows_
                                    : 1);
      }
      const Dims& axes = program_.axes;
      const Tile tile = rank == 0 ? Tile{tile_rows_, tile_columns_}
                                  : Tile{std::min(tile_rows_, axes[1] - corner[1]),
                                         std::min(tile_columns_, axes[0] - corner[0])};
      const bool is_new_size = std::exchange(previous, tile) != tile;
      for (size_t k = 0; k < operands; ++k) {
        const MicroProgram::Operand& operand = program_.operands[k];
        int64_t offset = 0;
        for (int axis = 0; axis < rank; ++axis) offset += corner[axis] * operand.strides[axis];
        char* first = static_cast<char*>(buffers[operand.buffer].handle) + operand.offset +
                      offset * operand.item_size;
        moved[k] = is_new_size || slots[k] != first;
        slots[k] = first;
      }
      run_steps(tile, slots.data(), moved.data());
    }
  }

  void run_steps(Tile tile, char* const* slots, const bool* moved) const {
    using Kind = MicroProgram::Step::Kind;
    const int64_t count = tile.rows * tile.columns;
    const auto dense = [&](int slot) { return Patch{slots[slot], tile.columns, 1}; };
    const auto strided = [&](int slot) {
      const Dims& strides = program_.operands[slot].strides;
      return Patch{slots[slot], strides[1], strides[0]};
    };
    for (const MicroProgram::Step& step : program_.steps) {
      const int source = step.in[0];
      if (step.kind == Kind::kLoop) {
        const std::array<const void*, 3> in = {slots[source], slots[step.in[1]], slots[step.in[2]]};
        step.loop(slots[step.out], in.data(), count);
      } else if (step.kind == Kind::kConvert) {
        step.convert(dense(step.out), dense(source), 1, count);
      } else if (step.kind == Kind::kStore) {
        step.convert(strided(step.out), dense(source), tile.rows, tile.columns);
      } else if (step.kind == Kind::kLoad || moved[source]) {
        const Patch from = strided(source);
        const bool is_constant = from.row_stride == 0 && from.column_stride == 0;
        step.convert(dense(step.out), from, is_constant ? 1 : tile.rows,
                     is_constant ? count : tile.columns);
      }
    }
  }

  MicroProgram program_;
  int64_t register_bytes_;
  int64_t tile_columns_;
  int64_t tile_rows_ = 1;
  Dims tiles_;  // Along each axis.
  int64_t tile_count_;
};

// The axis along which elements lie closest, or -1 if they are all one.
int innermost_axis(const Geometry& x, int rank) {
  int best = -1;
  for (int axis = 0; axis < x.shape.size(); ++axis) {
    if (x.shape[axis] == 1 || x.strides[axis] == 0) continue;
    if (best < 0 || std::abs(x.strides[axis]) < std::abs(x.strides[best])) best = axis;
  }
  return best < 0 ? best : best + rank - x.shape.size();
}

// A large transposition is left to its own kernel, which works in squares.
bool transposes(const Instruction& instruction, const Geometry& order) {
  constexpr int64_t kCachedElements = 4096;
  const int rank = order.shape.size();
  const auto is_across = [&](const Value& value) {
    return value.numel() > kCachedElements && value.geometry.shape == order.shape &&
           innermost_axis(value.geometry, rank) >= 0 &&
           innermost_axis(value.geometry, rank) != innermost_axis(order, rank);
  };
  return std::ranges::any_of(instruction.inputs, is_across) || is_across(instruction.outputs[0]);
}

}  // namespace
}  // namespace cpu

size_t fusable_prefix(std::span<const Instruction> instructions) {
  // Where a buffer is written, every use must name the same elements: tiles run one after another.
  struct Use {
    const Value* first;
    bool is_uniform = true;
    bool is_written = false;
  };
  std::unordered_map<int, Use> uses;
  const auto is_safe = [&](const Value& value, bool writes) {
    Use& use = uses.try_emplace(value.buffer, Use{&value}).first->second;
    use.is_uniform &= use.first->lies_like(value);
    use.is_written |= writes;
    return use.is_uniform || !use.is_written;
  };
  size_t count = 0;
  for (const Instruction& instruction : instructions) {
    if (!instruction.place.is_cpu() || instruction.may_fail) break;
    if (cpu::loop_of(instruction) == nullptr && !cpu::is_copy(instruction)) break;
    const Value& out = instruction.outputs[0];
    const Geometry& first = instructions[0].outputs[0].geometry;
    // More would leave too few elements in a tile.
    const size_t most = out.numel() <= 256 ? cpu::MicroProgram::kMostInstructions : 64;
    if (count == most || out.numel() == 0 || !(out.geometry.shape == first.shape)) break;
    const auto reads_safely = [&](const Value& value) { return is_safe(value, false); };
    if (!std::ranges::all_of(instruction.inputs, reads_safely) || !is_safe(out, true)) break;
    if (cpu::transposes(instruction, first)) break;
    ++count;
  }
  return count;
}

std::unique_ptr<FusedKernel> fuse(std::span<const Instruction> instructions,
                                  const std::vector<bool>& is_inner) {
  return std::make_unique<cpu::TiledKernel>(cpu::MicroProgram(instructions, is_inner));
}

}  // namespace oarlock
