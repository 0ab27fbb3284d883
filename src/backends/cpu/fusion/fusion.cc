// Choosing the instructions of a micro-program, and running it alone or after a matrix product.
#include <algorithm>
#include <cstdlib>
#include <optional>

#include "backends/cpu/fusion/fused_sum.h"
#include "backends/cpu/fusion/tile_runner.h"
#include "backends/cpu/gemm/matmul.h"
#include "core/flags.h"
#include "core/work_stealing.h"
#include "dispatch/execute.h"
#include "lazy/chain_uses.h"
#include "lazy/fusion.h"
#include "op/attrs/linalg.h"

namespace oarlock {
namespace cpu {
namespace {

class TiledKernel : public FusedKernel {
 public:
  explicit TiledKernel(MicroProgram program)
      : program_(std::move(program)),
        elements_(product(program_.axes, 0, program_.axes.size())),
        tile_(program_.tile_rows * program_.tile_columns),
        tile_count_(ceil_div(elements_, tile_)) {}

  void run(const Storage* buffers) const override {
    parallel_stream(
        tile_count_, tile_ * program_.work_per_element(), [&](int64_t begin, int64_t end) {
          TileRunner(program_, buffers).run(begin * tile_, std::min(end * tile_, elements_));
        });
  }

  const MicroProgram& program() const { return program_; }

 private:
  MicroProgram program_;
  int64_t elements_;
  int64_t tile_;
  int64_t tile_count_;
};

class TiledEpilogue : public Epilogue {
 public:
  explicit TiledEpilogue(MicroProgram program) : chain_(std::move(program)) {}

  void run(OpCall& product, const Storage* buffers) const override {
    if (!runs_plain_kernel(product)) {
      execute(product);
      return chain_.run(buffers);
    }
    std::optional<LongKernelScope> unlocked;
    if (std::max({product.in(0).numel(), product.in(1).numel(), product.out().numel()}) >=
        kLongKernelElements) {
      unlocked.emplace();
    }
    const char* origin = host_data<char>(product.out());
    const int64_t item = item_size(product.dtype);
    multiply_and_finish(product,
                        [&](const void* corner, int64_t rows, int64_t columns, int64_t stride) {
                          const int64_t first = (static_cast<const char*>(corner) - origin) / item;
                          TileRunner runner(chain_.program(), buffers);
                          if (columns == stride) return runner.run(first, first + rows * columns);
                          for (int64_t row = 0; row < rows; ++row) {
                            runner.run(first + row * stride, first + row * stride + columns);
                          }
                        });
  }

 private:
  // Whether execute() would hand the call, as it is, to the kernel that yields blocks.
  static bool runs_plain_kernel(const OpCall& product) {
    return flags::use_autotune.load(std::memory_order_relaxed) == 0 &&
           flags::use_stride_kernel.load(std::memory_order_relaxed) != 0 &&
           (product.inputs.size() < 3 || !product.in(2).defined() ||
            product.in(2).is_contiguous()) &&
           find_kernel(product).library == Library::kPlain;
  }

  TiledKernel chain_;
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
  ChainUses uses;
  size_t count = 0;
  for (const Instruction& instruction : instructions) {
    if (!instruction.place.is_cpu() || instruction.may_fail) break;
    if (cpu::loop_of(instruction) == nullptr && !instruction.op->has(kOnlyConverts)) break;
    const Value& out = instruction.outputs[0];
    const Geometry& first = instructions[0].outputs[0].geometry;
    // More would leave too few elements in a tile.
    const size_t most = out.numel() <= 256 ? cpu::MicroProgram::kMostInstructions : 64;
    if (count == most || out.numel() == 0 || !(out.geometry.shape == first.shape)) break;
    if (!uses.add(instruction) || cpu::transposes(instruction, first)) break;
    ++count;
  }
  return count;
}

std::unique_ptr<FusedKernel> fuse(std::span<const Instruction> instructions,
                                  const std::vector<bool>& is_inner) {
  if (std::ranges::any_of(instructions.first(instructions.size() - 1), is_sum)) {
    return cpu::fuse_several_sums(instructions, is_inner);
  }
  if (is_sum(instructions.back())) {
    return cpu::fuse_sum(instructions, is_inner);
  }
  return std::make_unique<cpu::TiledKernel>(cpu::MicroProgram(instructions, is_inner));
}

bool takes_epilogue(const Instruction& instruction) {
  if (!instruction.op->has(kMatrixProduct)) return false;
  const bool sums_batch =
      !instruction.attrs.empty() && Attrs(instruction.attrs).as<MatmulAttrs>().sum_batch != 0;
  // The matrices of a batch may be too small to be worth a visit each.
  return instruction.place.is_cpu() && contains(kFloats, instruction.dtype) && !sums_batch &&
         instruction.inputs[1].geometry.shape.size() <= 2;
}

std::unique_ptr<Epilogue> fuse_epilogue(std::span<const Instruction> chain,
                                        const std::vector<bool>& is_inner) {
  return std::make_unique<cpu::TiledEpilogue>(cpu::MicroProgram(chain, is_inner));
}

}  // namespace oarlock
