// The one way in which the files of this folder run a collective.
#pragma once

#include <functional>

#include "dispatch/collective.h"
#include "oarlock/distributed/collectives.h"

namespace oarlock::distributed {

struct Request {
  Collective kind;
  Tensor block;  // Only its shape, dtype and place count.
  Tensor input = {};
  ReduceOp op = ReduceOp::kSum;
  int peer = 0;  // A rank in the job.
};

// It gets the result, which nobody else holds, if this rank has one.
using Delivery = std::function<void(const Tensor& result)>;

Task launch(const Request& request, const Options& options, Delivery deliver);
// Waits, and returns the result.
Tensor result_of(const Request& request, const Options& options);

// Refuses a process that is none of its ranks.
Communicator& communicator_of(const Group& group, std::string_view op);
// Raises on all ranks unless they give the same lines.
void require_agreement(const std::string& lines, const Group& group, std::string_view op);

// Small lists of numbers, which stay on the host whatever the device is.
Tensor host_numbers(const std::vector<int64_t>& numbers);
std::vector<int64_t> largest_over_ranks(const std::vector<int64_t>& numbers, const Group& group);
std::vector<int64_t> gather_over_ranks(const std::vector<int64_t>& numbers, const Group& group);

}  // namespace oarlock::distributed
