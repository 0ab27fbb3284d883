// Counts a thread's ops by dtype, which shows what autocast has done to a model.
#pragma once

#include <map>
#include <string>

#include "dispatch/mode.h"

namespace oarlock::debug {

// Counts while it lives, on the thread that made it.
class OpCounter final : public Mode {
 public:
  // By op, and then by the name of the dtype that chose its kernel.
  using Counts = std::map<std::string, std::map<std::string, int64_t>>;

  OpCounter() : Mode(Level::kAnalysis), scope_(*this) {}

  void run(OpCall& call, CallKind kind) override {
    pass_on(call, kind);
    if (call.has_dtype) ++counts_[std::string(call.op.name)][std::string(dtype_name(call.dtype))];
  }
  std::optional<int64_t> key() const override { return std::nullopt; }

  const Counts& counts() const { return counts_; }

 private:
  Counts counts_;
  ModeScope scope_;
};

}  // namespace oarlock::debug
