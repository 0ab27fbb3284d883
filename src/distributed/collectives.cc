// The collectives that write over their operands.
#include "oarlock/distributed/collectives.h"

#include "distributed/launch.h"
#include "lazy/op_queue.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "ops/common.h"

namespace oarlock::distributed {
namespace {

Delivery into(const Tensor& x) {
  return [x](const Tensor& result) { x.copy_(result); };
}

// One block for each rank, in any of the forms that the header allows.
class Parts {
 public:
  Parts(std::vector<Tensor> tensors, const Tensor& block, Collective kind, const Group& group)
      : tensors_(std::move(tensors)) {
    const char* op = form_of(kind).op;
    const int count = communicator_of(group, op).size();
    check(tensors_.size() == 1 || std::ssize(tensors_) == count, op,
          "needs one tensor for each of the {} ranks, got {}", count, tensors_.size());
    Shape stacked = {count};
    stacked.append(block.shape().begin(), block.shape().end());
    Shape joined = block.ndim() == 0 ? Shape{1} : block.shape();
    joined[0] *= count;
    for (const Tensor& x : tensors_) {
      check_type(x.dtype() == block.dtype(), op, "{} and {} tensors cannot be mixed", x.dtype(),
                 block.dtype());
      if (std::ssize(tensors_) == count && x.shape() == block.shape()) continue;
      check(tensors_.size() == 1, op, "each tensor of the list must have the shape {}, got {}",
            block.shape(), x.shape());
      check(x.shape() == stacked || x.shape() == joined, op,
            "{} blocks of shape {} make a tensor of shape {} or {}, got {}", count, block.shape(),
            joined, stacked, x.shape());
    }
  }

  Tensor together() const {
    const NoGrad no_grad;
    return tensors_.size() == 1 ? tensors_[0] : stack(tensors_);
  }

  void operator()(const Tensor& result) const {
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const Tensor& x = tensors_[i];
      x.copy_(tensors_.size() == 1 ? reshape_exactly(result, x.shape())
                                   : result[static_cast<int64_t>(i)]);
    }
  }

 private:
  std::vector<Tensor> tensors_;
};

}  // namespace

Task all_reduce(const Tensor& x, ReduceOp op, const Options& options) {
  return launch({Collective::kAllReduce, x, x, op}, options, into(x));
}

Task broadcast(const Tensor& x, int source, const Options& options) {
  // The source's tensor stays untouched, so a graph that has saved it still runs.
  return launch({.kind = Collective::kBroadcast, .block = x, .input = x, .peer = source}, options,
                source == get_rank() ? Delivery([](const Tensor&) {}) : into(x));
}

Task reduce(const Tensor& x, int destination, ReduceOp op, const Options& options) {
  return launch({Collective::kReduce, x, x, op, destination}, options, into(x));
}

Task all_gather(const std::vector<Tensor>& parts, const Tensor& x, const Options& options) {
  constexpr Collective kKind = Collective::kAllGather;
  return launch({kKind, x, x}, options, Parts(parts, x, kKind, options.group));
}

Task reduce_scatter(const Tensor& result, const std::vector<Tensor>& parts, ReduceOp op,
                    const Options& options) {
  constexpr Collective kKind = Collective::kReduceScatter;
  const Tensor input = Parts(parts, result, kKind, options.group).together();
  return launch({kKind, result, input, op}, options, into(result));
}

Task scatter(const Tensor& result, const std::vector<Tensor>& parts, int source,
             const Options& options) {
  constexpr Collective kKind = Collective::kScatter;
  const Tensor input =
      source == get_rank() ? Parts(parts, result, kKind, options.group).together() : Tensor();
  return launch({.kind = kKind, .block = result, .input = input, .peer = source}, options,
                into(result));
}

Task alltoall(const std::vector<Tensor>& results, const std::vector<Tensor>& parts,
              const Options& options) {
  constexpr Collective kKind = Collective::kAllToAll;
  const char* op = form_of(kKind).op;
  check(!parts.empty(), op, "the list of inputs is empty");
  Tensor block = parts[0];
  if (const int count = communicator_of(options.group, op).size(); parts.size() == 1 && count > 1) {
    check(block.ndim() > 0 && block.shape(0) % count == 0, op,
          "the first axis of {} cannot be split between {} ranks", block.shape(), count);
    block = narrow(block.detach(), 0, 0, block.shape(0) / count);
    if (results.size() > 1 && results[0].ndim() < block.ndim()) block = squeeze(block, {0});
  }
  return launch({kKind, block, Parts(parts, block, kKind, options.group).together()}, options,
                Parts(results, block, kKind, options.group));
}

Task send(const Tensor& x, int destination, const Options& options) {
  return launch({.kind = Collective::kSend, .block = x, .input = x, .peer = destination}, options,
                {});
}

Task recv(const Tensor& x, int source, const Options& options) {
  return launch({.kind = Collective::kRecv, .block = x, .peer = source}, options, into(x));
}

void barrier(const Group& group) {
  launch({Collective::kBarrier, make_host_tensor({}, kInt32)}, {group}, {});
  // What the program does next, such as reading a file, must wait for it too.
  graph_break("it waited at a barrier");
}

}  // namespace oarlock::distributed
