// Kernels that run several element-wise instructions in one pass over memory. The backends make
// them, in the functions that core/upcalls.h declares.
#pragma once

#include "core/upcalls.h"
#include "lazy/kernel_graph.h"

namespace oarlock {

class FusedKernel {
 public:
  virtual ~FusedKernel() = default;
  // Buffer i begins at buffers[i].handle.
  virtual void run(const Storage* buffers) const = 0;
};

// A matrix product, and a chain that works on each block of it while that is in the cache.
class Epilogue {
 public:
  virtual ~Epilogue() = default;
  virtual void run(OpCall& product, const Storage* buffers) const = 0;
};

}  // namespace oarlock
