// Averaging gradients over ranks: dense ones in buckets, and row-sparse ones by their rows.
#pragma once

#include <vector>

#include "oarlock/distributed/collectives.h"
#include "oarlock/distributed/data_parallel.h"

namespace oarlock::distributed {

// Gradients that travel as one tensor.
class Bucket {
 public:
  std::vector<int> members;  // Positions in a list of parameters.

  // A parameter without a gradient gives zeros.
  void start(const std::vector<Tensor>& parameters, const Group& group);
  // Gives the mean to the members that are `wanted`.
  void finish(const std::vector<Tensor>& parameters, const std::vector<bool>& wanted, int ranks);
  void abandon() noexcept { task_.abandon(); }

 private:
  Task task_;
  std::shared_ptr<Tensor> sums_ = std::make_shared<Tensor>();
};

// Buckets for the parameters that `order` lists as their gradients arrive, in the order in which
// they will be full.
std::vector<Bucket> plan_buckets(const std::vector<Tensor>& parameters,
                                 const std::vector<int>& order, const DataParallelOptions& options);

// For a parameter whose gradient is row-sparse, or absent, on every rank.
void average_rows(const Tensor& parameter, const Group& group);

}  // namespace oarlock::distributed
