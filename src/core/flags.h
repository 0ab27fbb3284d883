#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

namespace oarlock::flags {

// To add one, list it in flags.cc too.
extern std::atomic<int64_t> use_onednn;
extern std::atomic<int64_t> use_autotune;
extern std::atomic<int64_t> cpu_deterministic;
extern std::atomic<int64_t> check_static;
extern std::atomic<int64_t> use_stride_kernel;
extern std::atomic<int64_t> enable_api_kernel_fallback;
extern std::atomic<int64_t> allocator_cache_mb;
extern std::atomic<int64_t> packed_weights_mb;
extern std::atomic<int64_t> conv_winograd;
extern std::atomic<int64_t> call_stack_level;
extern std::atomic<int64_t> check_nan_inf;
extern std::atomic<int64_t> check_nan_inf_level;
extern std::atomic<int64_t> log_level;
extern std::atomic<int64_t> log_memory_stats;
extern std::atomic<int64_t> benchmark;
extern std::atomic<int64_t> collective_timeout;
extern std::atomic<int64_t> check_collectives;
extern std::atomic<int64_t> stage_collectives;

class Text {
 public:
  std::string_view get() const { return is_set() ? *value_.load() : std::string_view(); }
  bool is_set() const { return value_ != nullptr; }
  void set(std::string_view value);

 private:
  std::atomic<const std::string*> value_ = nullptr;
};
extern Text forward_stack_path;
extern Text nan_inf_skipped_ops;
extern Text nan_inf_checked_ops;

}  // namespace oarlock::flags
