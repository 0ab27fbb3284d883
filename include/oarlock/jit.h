// Static functions: the ops of a call are deferred, and run as one compiled program.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {
class LazyContext;
}

namespace oarlock::jit {

class FunctionCache;

struct Options {
  // Skips the function once two calls were alike. It must then depend on nothing but its arguments
  // and the values in tensors, and do nothing but compute, differentiate and step optimizers.
  bool full_graph = false;
  // Once a program has run, its work on an accelerator is captured, and then replayed as one graph.
  bool device_graph = false;
};

// Where a program had to end, or with full_graph why the function cannot be skipped.
struct Break {
  std::string reason;
  std::string location;  // "file:line" for Python, else empty.
  bool operator==(const Break&) const = default;
};

struct Report {
  int64_t compiles = 0;  // Distinct programs.
  int64_t replays = 0;   // Calls that needed no new one.
  int64_t skips = 0;     // Replays that did not call the function.
  // The rest is about the latest call.
  int64_t ops = 0;
  int64_t kernels = 0;
  int64_t nodes = 0;        // Added to the backward graph for its programs.
  int64_t saved_bytes = 0;  // What those keep of its results and intermediate values.
  std::vector<Break> breaks;
  std::string program;
};
std::ostream& operator<<(std::ostream& stream, const Report& report);

// Gives the values and gradients of the function that it wraps. Copies share their programs, and
// threads may call it at once.
class StaticFunction {
 public:
  using Function = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

  explicit StaticFunction(Function function, const Options& options = {});

  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const;
  Report explain() const;

 private:
  Function function_;
  std::shared_ptr<FunctionCache> cache_;
};

inline StaticFunction to_static(StaticFunction::Function function, const Options& options = {}) {
  return StaticFunction(std::move(function), options);
}

// With false, every static function of the process runs eagerly.
void enable_to_static(bool enabled);

// Inside a static function, ops run at once for as long as this lives.
class NotToStatic {
 public:
  NotToStatic();
  NotToStatic(const NotToStatic&) = delete;
  NotToStatic& operator=(const NotToStatic&) = delete;
  ~NotToStatic();

 private:
  LazyContext* suspended_;
};

}  // namespace oarlock::jit
