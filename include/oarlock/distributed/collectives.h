// Communication between ranks. Results are written over tensors that the caller gives, outside the
// graph; model_parallel.h has the differentiable forms. `source` and `destination` are ranks in the
// job, not positions in the group.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/distributed/group.h"
#include "oarlock/tensor.h"

namespace oarlock::distributed {

enum class ReduceOp : uint8_t { kSum, kMax, kMin, kProd, kAvg };

struct Options {
  Group group = {};
  // With false, the call only starts the collective, and its Task writes the results.
  bool sync_op = true;
  // On a device, uses this thread's stream instead of the communicator's. It needs `sync_op`.
  bool use_calc_stream = false;
};

// A collective that may still be under way. Its inputs were copied, so they may change meanwhile.
// Dropping a task waits for it, unless it has no results to write.
class Task {
 public:
  struct Work;

  Task();
  explicit Task(std::unique_ptr<Work> work);
  Task(Task&& other) noexcept;
  Task& operator=(Task&& other) noexcept;
  ~Task();

  // Writes the results. On a device it only makes later work wait for them.
  void wait();
  // If it is, the results are written too.
  bool is_completed();
  // Lets it go on, and never writes its results.
  void abandon() noexcept;

 private:
  std::unique_ptr<Work> work_;
};

Task all_reduce(const Tensor& x, ReduceOp op = ReduceOp::kSum, const Options& options = {});
Task broadcast(const Tensor& x, int source, const Options& options = {});
// The other ranks keep their values.
Task reduce(const Tensor& x, int destination, ReduceOp op = ReduceOp::kSum,
            const Options& options = {});

// `parts` has one block for each rank: as a list of equal tensors, or as one tensor that stacks
// them, or joins them along its first axis.
Task all_gather(const std::vector<Tensor>& parts, const Tensor& x, const Options& options = {});
Task reduce_scatter(const Tensor& result, const std::vector<Tensor>& parts,
                    ReduceOp op = ReduceOp::kSum, const Options& options = {});
// Only the source reads `parts`.
Task scatter(const Tensor& result, const std::vector<Tensor>& parts, int source,
             const Options& options = {});
// Block j of rank i's `parts` becomes block i of rank j's `results`.
Task alltoall(const std::vector<Tensor>& results, const std::vector<Tensor>& parts,
              const Options& options = {});

// Messages from one rank to another arrive in order. A synchronous send may wait for its recv.
Task send(const Tensor& x, int destination, const Options& options = {});
Task recv(const Tensor& x, int source, const Options& options = {});

void barrier(const Group& group = {});

// Each rank's bytes, which may differ in length.
std::vector<std::string> all_gather_bytes(std::string_view bytes, const Group& group = {});
// The source's bytes.
std::string broadcast_bytes(std::string_view bytes, int source, const Group& group = {});

}  // namespace oarlock::distributed
