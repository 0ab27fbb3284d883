#include "backends/cpu/fusion/tile_runner.h"

#include <algorithm>

namespace oarlock::cpu {

TileRunner::TileRunner(const MicroProgram& program, const Storage* buffers)
    : program_(program), buffers_(buffers) {
  for (int i = 0; i < program.register_count; ++i) {
    slots_[program.operands.size() + i] = registers_.data() + i * program.register_bytes;
  }
}

void TileRunner::run(int64_t begin, int64_t end, std::span<const Diversion> diversions) {
  const Dims& axes = program_.axes;
  const int rank = axes.size();
  const int operands = static_cast<int>(program_.operands.size());
  std::array<int64_t, kMaxRank> corner;
  for (int64_t axis = 0, rest = begin; axis < rank; ++axis) {
    corner[axis] = take_coordinate(rest, axes[axis]);
  }
  for (int64_t at = begin; at < end;) {
    Tile tile{1, std::min({program_.tile_columns, axes[0] - corner[0], end - at})};
    if (tile.columns == axes[0]) {
      tile.rows = std::min(program_.tile_rows, axes[1] - corner[1]);
      if (tile.rows * tile.columns > end - at) tile.rows = (end - at) / tile.columns;
    }
    const bool is_new_size = std::exchange(previous_, tile) != tile;
    for (int k = 0; k < operands; ++k) {
      const MicroProgram::Operand& operand = program_.operands[k];
      int64_t offset = 0;
      for (int axis = 0; at > 0 && axis < rank; ++axis)
        offset += corner[axis] * operand.strides[axis];
      const auto diverted = std::ranges::find(diversions, k, &Diversion::operand);
      char* first = diverted != diversions.end()
                        ? diverted->window + (at - begin) * operand.item_size
                        : static_cast<char*>(buffers_[operand.buffer].handle) + operand.offset +
                              offset * operand.item_size;
      moved_[k] = is_new_size || slots_[k] != first;
      slots_[k] = first;
    }
    run_steps(tile);
    at += tile.rows * tile.columns;
    corner[0] += tile.columns;
    for (int axis = 0; axis + 1 < rank && corner[axis] == axes[axis]; ++axis) {
      corner[axis] = 0;
      corner[axis + 1] += axis == 0 ? tile.rows : 1;
    }
  }
}

void TileRunner::run_steps(Tile tile) const {
  using Kind = MicroProgram::Step::Kind;
  const int64_t count = tile.rows * tile.columns;
  const auto dense = [&](int slot) { return Patch{slots_[slot], tile.columns, 1}; };
  const auto strided = [&](int slot) {
    const Dims& strides = program_.operands[slot].strides;
    return Patch{slots_[slot], strides[1], strides[0]};
  };
  for (const MicroProgram::Step& step : program_.steps) {
    const int source = step.in[0];
    if (step.kind == Kind::kLoop) {
      const std::array<const void*, 3> in = {slots_[source], slots_[step.in[1]],
                                             slots_[step.in[2]]};
      step.loop(slots_[step.out], in.data(), count);
    } else if (step.kind == Kind::kConvert) {
      step.convert(dense(step.out), dense(source), 1, count);
    } else if (step.kind == Kind::kStore) {
      step.convert(strided(step.out), dense(source), tile.rows, tile.columns);
    } else if (step.kind == Kind::kLoad || moved_[source]) {
      const Patch from = strided(source);
      const bool is_constant = from.row_stride == 0 && from.column_stride == 0;
      step.convert(dense(step.out), from, is_constant ? 1 : tile.rows,
                   is_constant ? count : tile.columns);
    }
  }
}

}  // namespace oarlock::cpu
