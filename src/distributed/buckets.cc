#include "distributed/buckets.h"

#include <algorithm>
#include <map>

#include "distributed/launch.h"
#include "graph/leaf.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/floating.h"
#include "ops/sparse/row_sparse.h"

namespace oarlock::distributed {
namespace {

DType summed_dtype(const Tensor& parameter) {
  return is_half(parameter.dtype()) ? kFloat32 : parameter.dtype();
}

Tensor zeros_beside(const Tensor& parameter, const Shape& shape, DType dtype) {
  return empty_on(parameter.place(), shape, dtype).copy_(0);
}

Tensor as_gradient_of(const Tensor& parameter, const Tensor& mean) {
  return grad_slot_of(parameter).is_wide ? mean : cast(mean, parameter.dtype());
}

// All ranks' tensors, joined along a first axis in which they differ.
Tensor gather_rows(const Tensor& own, const std::vector<int64_t>& counts, const Group& group) {
  Dims after(own.ndim(), 0);
  after[0] = std::ranges::max(counts) - own.shape(0);
  const Tensor padded = pad(own, Dims(own.ndim(), 0), after);
  std::vector<Tensor> parts = unbind(result_of({Collective::kAllGather, padded, padded}, {group}));
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = narrow(parts[i], 0, 0, counts[i]);
  return concat(parts);
}

}  // namespace

void Bucket::start(const std::vector<Tensor>& parameters, const Group& group) {
  std::vector<Tensor> gradients;
  for (const int i : members) {
    const Tensor& parameter = parameters[i];
    const Tensor gradient = parameter.grad();
    gradients.push_back(
        gradient.defined()
            ? reshape_exactly(without_halves(to_dense(gradient)), {parameter.numel()})
            : zeros_beside(parameter, {parameter.numel()}, summed_dtype(parameter)));
  }
  const Tensor all = gradients.size() == 1 ? gradients[0] : concat(gradients);
  task_ = launch({Collective::kAllReduce, all, all}, {.group = group, .sync_op = false},
                 [sums = sums_](const Tensor& result) { *sums = result; });
}

void Bucket::finish(const std::vector<Tensor>& parameters, const std::vector<bool>& wanted,
                    int ranks) {
  task_.wait();
  const Tensor means = std::exchange(*sums_, {}).divide_(ranks);
  for (int64_t first = 0; const int i : members) {
    const Tensor& parameter = parameters[i];
    const Tensor part =
        narrow(means, 0, std::exchange(first, first + parameter.numel()), parameter.numel());
    if (!wanted[i]) continue;
    const Tensor mean = reshape_exactly(part, parameter.shape());
    // In place, as the program may hold the gradient.
    if (const Tensor own = parameter.grad(); own.defined() && !own.is_selected_rows()) {
      own.copy_(mean);
    } else {
      parameter.set_grad(as_gradient_of(parameter, mean));
    }
  }
}

std::vector<Bucket> plan_buckets(const std::vector<Tensor>& parameters,
                                 const std::vector<int>& order,
                                 const DataParallelOptions& options) {
  struct Open {
    size_t bucket = 0;
    int64_t room = -1;
  };
  std::map<std::pair<uint8_t, DType>, Open> open;
  std::vector<Bucket> buckets;
  for (auto i = order.rbegin(); i != order.rend(); ++i) {
    const Tensor& parameter = parameters[*i];
    const DType dtype = summed_dtype(parameter);
    const int64_t bytes = parameter.numel() * item_size(dtype);
    Open& own = open[{parameter.place().id, dtype}];
    if (bytes > own.room) {
      own = {buckets.size(), buckets.empty() ? options.last_bucket_bytes : options.bucket_bytes};
      buckets.emplace_back();
    }
    own.room -= bytes;
    buckets[own.bucket].members.push_back(*i);
  }
  std::ranges::reverse(buckets);
  return buckets;
}

void average_rows(const Tensor& parameter, const Group& group) {
  RowBlock own;
  if (const Tensor gradient = parameter.grad(); gradient.defined()) {
    own = row_block(merge_rows(gradient));
  } else {
    Shape no_rows = parameter.shape();
    no_rows[0] = 0;
    own = {zeros_beside(parameter, {0}, kInt64),
           zeros_beside(parameter, no_rows, parameter.dtype())};
  }
  const std::vector<int64_t> counts = gather_over_ranks({own.rows.numel()}, group);
  const Tensor rows = gather_rows(own.rows, counts, group);
  const Tensor values = gather_rows(without_halves(own.values), counts, group) / group.size();
  parameter.set_grad(
      make_row_sparse({rows, as_gradient_of(parameter, values)}, parameter.shape(0)));
}

}  // namespace oarlock::distributed
