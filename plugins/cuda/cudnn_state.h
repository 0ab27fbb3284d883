// What the kernels on cuDNN share.
#pragma once

#include <cudnn.h>

#include <map>
#include <vector>

#include "device.h"

namespace oarlock::plugins::cuda {

void require(cudnnStatus_t status, const char* call);
cudnnDataType_t cudnn_type(int32_t dtype);

struct Cudnn {
  // For this call's stream.
  static Cudnn& of(const OarlockCall& call);

  // The plan for calls like this one: make() gives it once, or null if cuDNN cannot do the work.
  template <class Plan, class Make>
  const Plan* plan_for(const OarlockCall& call, int64_t kind, const Make& make) {
    const std::vector<int64_t> key = key_of(call, kind);
    auto found = plans.find(key);
    if (found == plans.end()) found = plans.emplace(key, make()).first;
    return static_cast<const Plan*>(found->second.get());
  }
  static std::vector<int64_t> key_of(const OarlockCall& call, int64_t kind);

  cudnnHandle_t handle = nullptr;
  std::map<std::vector<int64_t>, std::shared_ptr<void>> plans;
};

// cuDNN wants 16-byte alignment, which a view may lack. That is then copied.
void* aligned_input(const OarlockCall& call, const OarlockTensor& x);

inline bool is_deterministic() { return host->flag("FLAGS_cudnn_deterministic") != 0; }
inline bool searches() { return host->flag("FLAGS_cudnn_exhaustive_search") != 0; }

}  // namespace oarlock::plugins::cuda
