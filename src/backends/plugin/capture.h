#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock::plugin {

class PluginDevice;
struct Context;

// A graph, while it is recorded and after.
struct Capture {
  // Host numbers that change from replay to replay, and the copy that the kernels read.
  struct Numbers {
    Tensor original;
    Tensor mirror;
    std::function<Tensor()> remake;
  };

  PluginDevice* device = nullptr;
  std::shared_ptr<Context> context;  // Set while it is recorded.
  void* graph = nullptr;
  // Every block that it uses. None goes back to the cache while the graph lives.
  std::set<int> pinned;
  // Those that it made and freed again, by size. Its later work can reuse them.
  std::map<int64_t, std::vector<int>> spare;
  std::vector<Numbers> numbers;
  std::vector<detail::Ref<detail::Storage>> written;
  std::vector<const char*> kernel_names;
  bool may_raise = false;
};

// What this thread is recording, or null.
Capture* current_capture();

}  // namespace oarlock::plugin
