#pragma once

#include <atomic>
#include <cstdint>

namespace oarlock::flags {

// To add one, list it in flags.cc too.
extern std::atomic<int64_t> use_onednn;
extern std::atomic<int64_t> use_autotune;
extern std::atomic<int64_t> cpu_deterministic;
extern std::atomic<int64_t> check_static;
extern std::atomic<int64_t> use_stride_kernel;
extern std::atomic<int64_t> enable_api_kernel_fallback;
extern std::atomic<int64_t> allocator_cache_mb;

}  // namespace oarlock::flags
