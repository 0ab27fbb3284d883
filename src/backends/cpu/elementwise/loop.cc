#include "backends/cpu/elementwise/loop.h"

#include <algorithm>
#include <memory>

#include "backends/cpu/elementwise/tiling.h"
#include "core/work_stealing.h"

namespace oarlock::cpu {
namespace {

constexpr int64_t kTileBytes = 4096;

template <int64_t kBytes>
struct alignas(64) StageMemory : std::array<std::array<char, kBytes>, Tiling::kMostOperands> {};

// Too much for a small stack.
auto& memory_for_transposed_tiles() {
  using Memory = StageMemory<kTileBytes * Tiling::kTransposedGrowth>;
  thread_local const std::unique_ptr<Memory> memory = std::make_unique<Memory>();
  return *memory;
}

// Where the loop finds one operand's tile: in the tensor if that suits it, else in a buffer.
class Stage {
 public:
  void prepare(char* buffer, DType to, DType from) {
    buffer_ = buffer;
    to_ = to;
    from_ = from;
  }

  bool suits(const Tiling::Tile& tile, const Patch& patch) const {
    return to_ == from_ && (patch.column_stride == 1 || tile.columns == 1) &&
           (patch.row_stride == tile.columns || tile.rows == 1);
  }

  const void* load(const Tiling::Tile& tile, const Patch& patch) {
    if (suits(tile, patch)) return patch.data;
    // A broadcast operand gives the same tile again and again.
    const bool fits = tile.rows == 1 ? tile.columns <= loaded_columns_
                                     : tile.columns == loaded_columns_ && tile.rows <= loaded_rows_;
    if (patch.data != loaded_ || !fits) {
      const bool is_constant = patch.row_stride == 0 && patch.column_stride == 0;
      converter()({buffer(), tile.columns, 1}, patch, is_constant ? 1 : tile.rows,
                  is_constant ? tile.rows * tile.columns : tile.columns);
      loaded_ = patch.data;
      loaded_rows_ = tile.rows;
      loaded_columns_ = tile.columns;
    }
    return buffer();
  }

  void store(const Tiling::Tile& tile, const Patch& patch) {
    converter()(patch, {buffer(), tile.columns, 1}, tile.rows, tile.columns);
  }

  char* buffer() const { return buffer_; }

 private:
  ConvertPatch converter() {
    if (converter_ == nullptr) converter_ = patch_converter(to_, from_);
    return converter_;
  }

  char* buffer_ = nullptr;
  ConvertPatch converter_ = nullptr;
  DType to_ = kFloat32;
  DType from_ = kFloat32;
  const char* loaded_ = nullptr;
  int64_t loaded_rows_ = 0;
  int64_t loaded_columns_ = 0;
};

// A cheap loop is bound by the bytes that it moves.
int64_t cost_of(const Loop& loop, int64_t item) { return std::max<int64_t>(loop.cost, item / 4); }

void run_tiled(const OpCall& call, const Loop& loop) {
  const int inputs = call.inputs.size();
  std::array<const Tensor*, Tiling::kMostOperands> operands = {&call.out()};
  int64_t widest = item_size(loop.result);
  for (int i = 0; i < inputs; ++i) {
    operands[i + 1] = &call.in(i);
    widest = std::max(widest, item_size(loop.operands[i]));
  }
  const Tiling tiling(operands.data(), inputs + 1, kTileBytes / widest);
  const int64_t work = tiling.work_per_tile(cost_of(loop, widest));
  parallel_stream(tiling.tile_count(), work, [&](int64_t begin, int64_t end) {
    std::array<Stage, Tiling::kMostOperands> stages;
    StageMemory<kTileBytes> on_stack;
    const auto memory = [&](int i) {
      const bool fits = tiling.elements_per_tile() * widest <= kTileBytes;
      return fits ? on_stack[i].data() : memory_for_transposed_tiles()[i].data();
    };
    stages[0].prepare(memory(0), call.out().dtype(), loop.result);
    for (int i = 0; i < inputs; ++i)
      stages[i + 1].prepare(memory(i + 1), loop.operands[i], call.in(i).dtype());
    for (int64_t index = begin; index < end; ++index) {
      const Tiling::Tile tile = tiling.tile(index);
      std::array<const void*, 3> in = {};
      for (int i = 0; i < inputs; ++i) in[i] = stages[i + 1].load(tile, tile.patches[i + 1]);
      const bool direct = stages[0].suits(tile, tile.patches[0]);
      loop.run(direct ? tile.patches[0].data : stages[0].buffer(), in.data(),
               tile.rows * tile.columns);
      if (!direct) stages[0].store(tile, tile.patches[0]);
    }
  });
}

// Few elements that lie in order, beside numbers. False if the call is not of that kind.
bool run_in_one_tile(const OpCall& call, const Loop& loop) {
  const TensorImpl& out = call.out().impl();
  if (!out.contiguous || out.dtype != loop.result || out.numel * loop.cost >= kWorkPerThread)
    return false;
  alignas(64) std::array<std::array<char, kTileBytes>, 3> numbers;
  std::array<const void*, 3> in = {};
  for (int i = 0; i < call.inputs.size(); ++i) {
    const TensorImpl& x = call.in(i).impl();
    if (!x.contiguous || x.dtype != loop.operands[i]) return false;
    in[i] = host_data(call.in(i));
    if (x.numel == out.numel) continue;
    if (x.numel != 1 || out.numel * item_size(x.dtype) > kTileBytes) return false;
    patch_converter(x.dtype, x.dtype)({numbers[i].data(), 0, 1},
                                      {host_data<char>(call.in(i)), 0, 0}, 1, out.numel);
    in[i] = numbers[i].data();
  }
  loop.run(host_data(call.out()), in.data(), out.numel);
  return true;
}

}  // namespace

void run_elementwise(const OpCall& call, const Loop& loop) {
  if (call.out().numel() > 0 && !run_in_one_tile(call, loop)) run_tiled(call, loop);
}

}  // namespace oarlock::cpu
