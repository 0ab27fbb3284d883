// What collective ops (distributed/) and their kernels (backends/collectives/) share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/upcalls.h"
#include "op/op.h"

namespace oarlock::distributed {

// These two have the numbers of oarlock/plugin.h.
enum class Collective : int64_t {
  kAllReduce,
  kBroadcast,
  kReduce,
  kAllGather,
  kReduceScatter,
  kScatter,
  kAllToAll,
  kSend,
  kRecv,
  kBarrier
};
enum class Reduction : int64_t { kSum, kMax, kMin, kProduct };

struct CollectiveForm {
  // Who gives or gets one block, or one for each rank.
  enum class Side : uint8_t { kNothing, kBlock, kBlocks, kPeersBlock, kPeersBlocks };

  const char* op;
  Side input;
  Side result;
  bool reduces = false;
  bool has_peer = false;
};
inline constexpr auto kCollectiveForms = [] {
  using enum CollectiveForm::Side;
  return std::to_array<CollectiveForm>({
      {"distributed.all_reduce", kBlock, kBlock, true},
      {"distributed.broadcast", kPeersBlock, kBlock, false, true},
      {"distributed.reduce", kBlock, kPeersBlock, true, true},
      {"distributed.all_gather", kBlock, kBlocks},
      {"distributed.reduce_scatter", kBlocks, kBlock, true},
      {"distributed.scatter", kPeersBlocks, kBlock, false, true},
      {"distributed.alltoall", kBlocks, kBlocks},
      {"distributed.send", kBlock, kNothing, false, true},
      {"distributed.recv", kNothing, kBlock, false, true},
      {"distributed.barrier", kNothing, kNothing},
  });
}();
constexpr const CollectiveForm& form_of(Collective kind) {
  return kCollectiveForms[static_cast<size_t>(kind)];
}
// These two take the attributes of an op that only started its collective.
inline constexpr const char* kWaitOp = "distributed.wait";
inline constexpr const char* kAbandonOp = "distributed.abandon";

// It lives as long as the process.
class Communicator {
 public:
  int size() const { return static_cast<int>(ranks.size()); }

  int number = 0;  // Only this process knows it by that.
  int id = 0;      // Of its group.
  std::string name;
  std::vector<int> ranks;
  int rank = -1;
  std::optional<double> timeout;
  // FLAGS_check_collectives makes each call wait for all ranks, which buckets must not.
  bool may_be_checked = true;
};

// The attributes of a collective op. The shape of a block follows them.
struct CollectiveAttrs {
  static constexpr int64_t kNoTicket = -1;

  Collective kind;
  int64_t communicator = 0;
  Reduction reduction = Reduction::kSum;
  int64_t peer = 0;  // A position in the communicator.
  // With one, the op has no result, and kWaitOp delivers it. Tasks take the lowest free ticket, so
  // that each run of a static function has the same key.
  int64_t ticket = kNoTicket;
  int64_t uses_compute_stream = 0;
  int64_t dtype = 0;
  int64_t place = 0;
};

struct CollectiveCall : CollectiveAttrs {
  static constexpr int kCells = sizeof(CollectiveAttrs) / sizeof(int64_t);

  static CollectiveCall read(Attrs attrs) {
    return {attrs.as<CollectiveAttrs>(), attrs.dims(kCells, attrs.size() - kCells)};
  }
  Dims cells() const {
    Dims all = Attrs(static_cast<const CollectiveAttrs&>(*this)).dims();
    all.append(block.begin(), block.end());
    return all;
  }

  DType element_type() const { return static_cast<DType>(dtype); }
  Place where() const { return {static_cast<uint8_t>(place)}; }
  int64_t block_elements() const { return product(block, 0, block.size()); }
  bool is_between_two() const { return kind == Collective::kSend || kind == Collective::kRecv; }

  // Nothing if this rank has no such tensor.
  std::optional<Shape> shape_of(CollectiveForm::Side side) const {
    using enum CollectiveForm::Side;
    const Communicator& group = communicator_at(communicator);
    const bool is_peers = side == kPeersBlock || side == kPeersBlocks;
    if (side == kNothing || (is_peers && group.rank != peer)) return {};
    Shape shape;
    if (side == kBlocks || side == kPeersBlocks) shape.push_back(group.size());
    shape.append(block.begin(), block.end());
    return shape;
  }
  std::optional<Shape> result_shape() const { return shape_of(form_of(kind).result); }

  Shape block;
};

}  // namespace oarlock::distributed
