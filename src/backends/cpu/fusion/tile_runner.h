#pragma once

#include <array>

#include "backends/cpu/fusion/micro_program.h"

namespace oarlock::cpu {

// Runs a micro-program tile by tile, on one thread. It holds the registers.
class TileRunner {
 public:
  TileRunner(const MicroProgram& program, const Storage* buffers);

  // An operand, dense along the program's axes, whose elements go to `window` and not its buffer.
  struct Diversion {
    int operand;
    char* window;
  };

  // Runs the elements [begin, end), counted along the program's axes.
  void run(int64_t begin, int64_t end, std::span<const Diversion> diversions = {});

 private:
  struct Tile {
    int64_t rows;
    int64_t columns;
    bool operator==(const Tile&) const = default;
  };

  void run_steps(Tile tile) const;

  alignas(64) std::array<char, MicroProgram::kRegisterFileBytes> registers_;
  std::array<char*, MicroProgram::kMostSlots> slots_;
  std::array<bool, MicroProgram::kMostSlots> moved_;  // Since the previous tile.
  const MicroProgram& program_;
  const Storage* buffers_;
  Tile previous_{};
};

}  // namespace oarlock::cpu
