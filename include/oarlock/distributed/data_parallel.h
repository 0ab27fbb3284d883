// Each rank holds the whole model, and a part of the batch.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "oarlock/distributed/group.h"
#include "oarlock/ops/batch_norm.h"
#include "oarlock/tensor.h"

namespace oarlock::nn {
class Layer;
}

namespace oarlock::distributed {

class Reducer;

struct DataParallelOptions {
  Group group = {};
  // Gradients travel in buckets of up to this size.
  int64_t bucket_bytes = 25 << 20;
  // That of the last bucket, which no computation can hide.
  int64_t last_bucket_bytes = 1 << 20;
  // Without it, a pass that leaves out a trainable parameter on some rank is an error.
  bool find_unused_parameters = false;
  // Only passes that belong to a mark_forward() are averaged, so one rank can run others alone.
  bool needs_marks = false;
};

// Copies a model's parameters and buffers from the group's first rank. For as long as it lives,
// each backward() then leaves the mean of all ranks' gradients in the parameters.
class DataParallel {
 public:
  using Named = std::vector<std::pair<std::string, Tensor>>;

  explicit DataParallel(const nn::Layer& model, const DataParallelOptions& options = {});
  DataParallel(const Named& parameters, const Named& buffers,
               const DataParallelOptions& options = {});

  // With false, gradients add up on each rank, and join the next pass that averages them. Returns
  // the setting before.
  bool set_syncing(bool syncs);
  // Under `needs_marks`, call it after each forward. The setting of that moment then counts.
  void mark_forward(const std::vector<Tensor>& outputs);
  // Call it on every rank once a cast has replaced parameters.
  void follow_casts(const Named& parameters);
  // For a language's cycle collector: the parameters, if this object alone keeps its list of them.
  std::span<const Tensor> held_parameters() const;

 private:
  std::shared_ptr<Reducer> reducer_;
};

// As batch_norm, with the statistics of all ranks' batches together. These may differ in size.
Tensor sync_batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                       const Tensor& weight = {}, const Tensor& bias = {},
                       const BatchNormOptions& options = {}, const Group& group = {});

}  // namespace oarlock::distributed
