// Where layers meet training on several ranks.
#include <algorithm>

#include "oarlock/distributed/data_parallel.h"
#include "oarlock/nn.h"
#include "oarlock/ops/creation/filled.h"

namespace oarlock {
namespace {

// A tensor that layers share appears once.
distributed::DataParallel::Named state_of(const nn::Layer& model, bool wants_parameters) {
  const std::vector<Tensor> parameters = model.parameters();
  distributed::DataParallel::Named found;
  for (const auto& entry : model.state_dict()) {
    const auto is_it = [&](const Tensor& x) { return x.is_same(entry.second); };
    if (std::ranges::any_of(parameters, is_it) == wants_parameters &&
        std::ranges::none_of(found, is_it, &std::pair<std::string, Tensor>::second)) {
      found.emplace_back(entry);
    }
  }
  return found;
}

}  // namespace

distributed::DataParallel::DataParallel(const nn::Layer& model, const DataParallelOptions& options)
    : DataParallel(state_of(model, true), state_of(model, false), options) {}

nn::SyncBatchNorm::SyncBatchNorm(int64_t num_features, double momentum, double epsilon,
                                 distributed::Group group)
    : weight(add_parameter("weight", ones({num_features}))),
      bias(add_parameter("bias", zeros({num_features}))),
      running_mean(add_buffer("_mean", zeros({num_features}))),
      running_variance(add_buffer("_variance", ones({num_features}))),
      momentum_(momentum),
      epsilon_(epsilon),
      group_(group) {}

Tensor nn::SyncBatchNorm::forward(const Tensor& x) {
  return distributed::sync_batch_norm(x, running_mean, running_variance, weight, bias,
                                      {training(), momentum_, epsilon_}, group_);
}

}  // namespace oarlock
