// A band is a small kernel graph of its own. Bands are grouped in shards, each with its own sums
// over rows, which are added up at the end.
#include "jit/compile/bands/kernel.h"

#include <algorithm>
#include <map>

#include "core/allocator.h"
#include "core/idle_pool.h"
#include "core/local_buffers.h"
#include "core/pairwise_sum.h"
#include "core/work_stealing.h"
#include "dispatch/execute.h"
#include "jit/compile/bands/cut.h"
#include "jit/compile/scope.h"
#include "op/kernel.h"

namespace oarlock::jit {
namespace {

const OpHandle kAdd("add");

// The run's instructions on some number of rows.
class BandGraph {
 public:
  BandGraph(std::span<const Instruction> run, const std::vector<bool>& is_inner, int64_t rows)
      : is_inner_(is_inner), rows_(rows) {
    for (Instruction instruction : run) {
      const RowCut cut = row_cut_of(instruction, rows_of(run[0])).value_or(RowCut{});
      for (int i = 0; i < std::ssize(instruction.inputs); ++i) {
        if (instruction.inputs[i].defined()) rename(instruction.inputs[i], cut.cuts(i));
      }
      if (cut.sums_rows) {
        add_to_total(std::move(instruction));
      } else {
        rename(instruction.outputs[0], true);
        graph.instructions.push_back(std::move(instruction));
      }
    }
  }

  // A buffer that lies in one of the whole graph.
  struct Window {
    int buffer;
    int outer;
    int64_t pitch;
  };
  // A buffer that lies among a shard's totals.
  struct Total {
    int buffer;
    int64_t offset;
    Value outer;
  };

  KernelGraph graph;
  std::vector<Window> windows;
  std::vector<Total> totals;
  int64_t total_bytes = 0;

 private:
  int add_buffer(Buffer::Kind kind, int64_t bytes = 0) {
    graph.buffers.push_back({.kind = kind, .bytes = bytes});
    return static_cast<int>(graph.buffers.size()) - 1;
  }

  void rename(Value& value, bool is_cut) {
    const int64_t pitch = pitch_of(value, is_cut);
    const auto [name, is_new] = names_.try_emplace({value.buffer, pitch});
    if (is_new && is_inner_[value.buffer]) {
      name->second = add_buffer(Buffer::Kind::kTemporary, rows_ * pitch);
    } else if (is_new) {
      name->second = add_buffer(Buffer::Kind::kInput);
      windows.push_back({name->second, value.buffer, pitch});
    }
    value.buffer = name->second;
    if (is_cut) value.geometry.shape[0] = rows_;
  }

  void add_to_total(Instruction sum) {
    const Value outer = sum.outputs[0];
    if (is_inner_[outer.buffer]) return;  // Nothing reads it.
    const int64_t bytes = outer.numel() * item_size(outer.dtype);
    const Geometry geometry{outer.geometry.shape, outer.geometry.strides};
    const Value term{add_buffer(Buffer::Kind::kTemporary, bytes), outer.dtype, geometry};
    const Value total{add_buffer(Buffer::Kind::kInput), outer.dtype, geometry};
    totals.push_back({total.buffer, total_bytes, outer});
    total_bytes += ceil_div(bytes, 64) * 64;
    sum.outputs = {term};
    graph.instructions.push_back(std::move(sum));
    graph.instructions.push_back({.op = &*kAdd,
                                  .dtype = outer.dtype,
                                  .overwrites = true,
                                  .inputs = {total, term},
                                  .outputs = {total}});
  }

  const std::vector<bool>& is_inner_;
  int64_t rows_;
  std::map<std::pair<int, int64_t>, int> names_;  // By outer buffer and pitch.
};

struct Band {
  Band(std::span<const Instruction> run, const std::vector<bool>& is_inner, int64_t rows)
      : parts(run, is_inner, rows), plan(parts.graph, MemoryPlan::For::kBand) {
    for (const FusionGroup& group : plan.groups) launches.emplace_back(group, plan.is_inner);
  }

  void run(Scope& scope, const Storage* outer, int64_t first_row, char* totals) const {
    for (const auto& [buffer, source, pitch] : parts.windows) {
      scope.buffers[buffer].handle = static_cast<char*>(outer[source].handle) + first_row * pitch;
    }
    for (const BandGraph::Total& total : parts.totals) {
      scope.buffers[total.buffer].handle = totals + total.offset;
    }
    auto call = scope.calls.begin();
    for (const Launch& launch : launches) launch.run(scope, call);
  }

  BandGraph parts;
  MemoryPlan plan;
  std::vector<Launch> launches;
};

class BandedKernel : public FusedKernel {
 public:
  BandedKernel(std::span<const Instruction> run, const std::vector<bool>& is_inner)
      : count_(ceil_div(rows_of(run[0]), kBandRows)), full_(run, is_inner, kBandRows) {
    if (const int64_t rest = rows_of(run[0]) % kBandRows; rest != 0)
      last_.emplace(run, is_inner, rest);
    std::ranges::copy_if(run, std::back_inserter(checked_), &Instruction::may_fail);
  }

  void run(const Storage* buffers) const override {
    for (const Instruction& gather : checked_) {
      // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): it only counts references.
      const PreparedCall whole(gather, const_cast<Storage*>(buffers));
      check_values(find_kernel(whole.call), whole.call);
    }
    const int64_t shards = count_shards();
    const int64_t bytes = full_.parts.total_bytes;
    const Scratch<char> totals(shards * bytes);
    Scopes scopes = idle_scopes_.take();
    scopes.resize(std::max<size_t>(scopes.size(), available_threads()));
    parallel_items(shards, kWorkPerThread, [&](Items& items) {
      LocalBuffers for_kernels;
      while (const std::optional<int64_t> shard = items.next()) {
        char* own = totals.data() + *shard * bytes;
        std::fill_n(own, bytes, 0);
        for (int64_t i = count_ * *shard / shards; i < count_ * (*shard + 1) / shards; ++i) {
          const bool is_short = last_ && i + 1 == count_;
          const Band& band = is_short ? *last_ : full_;
          std::unique_ptr<Scope>& scope = scopes[items.thread()][is_short ? 1 : 0];
          if (!scope) scope = std::make_unique<Scope>(band.parts.graph, band.plan);
          band.run(*scope, buffers, i * kBandRows, own);
        }
      }
    });
    add_up(totals.data(), shards, buffers);
    idle_scopes_.give_back(std::move(scopes));
  }

 private:
  // By thread, so that their memory stays in its cache: for a full band, and for the last.
  using Scopes = std::vector<std::array<std::unique_ptr<Scope>, 2>>;

  // Some for each thread to steal, and more to keep long sums accurate.
  int64_t count_shards() const {
    constexpr int64_t kFewestBands = 4;
    constexpr int64_t kMostBands = 32;
    const int64_t threads = planned_threads();
    const int64_t each = ceil_div(count_, threads);
    return std::min(count_, threads * std::max(std::min<int64_t>(each / kFewestBands, 8),
                                               ceil_div(each, kMostBands)));
  }

  void add_up(char* shares, int64_t shards, const Storage* buffers) const {
    const std::vector<BandGraph::Total>& totals = full_.parts.totals;
    const int64_t bytes = full_.parts.total_bytes;
    const int64_t work = shards * bytes / 4 / std::max<int64_t>(std::ssize(totals), 1);
    parallel_for(std::ssize(totals), work, [&](int64_t begin, int64_t end) {
      for (const BandGraph::Total& total : std::span(totals).subspan(begin, end - begin)) {
        visit_float(total.outer.dtype, [&]<class T>(T /*type*/) {
          T* first = reinterpret_cast<T*>(shares + total.offset);
          const int64_t count = total.outer.numel();
          add_pairwise(first, count, shards, bytes / int64_t{sizeof(T)});
          std::copy_n(
              first, count,
              static_cast<T*>(buffers[total.outer.buffer].handle) + total.outer.geometry.offset);
        });
      }
    });
  }

  std::vector<Instruction> checked_;  // First and whole, so that the error is that of eager mode.
  int64_t count_;
  Band full_;
  std::optional<Band> last_;  // If it is shorter.
  mutable IdlePool<Scopes> idle_scopes_;
};

}  // namespace

std::unique_ptr<FusedKernel> fuse_in_bands(std::span<const Instruction> run,
                                           const std::vector<bool>& is_inner) {
  return std::make_unique<BandedKernel>(run, is_inner);
}

}  // namespace oarlock::jit
