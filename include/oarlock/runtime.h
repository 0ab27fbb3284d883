// Process-wide state: places, flags, threads and memory.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace oarlock {

// Where a tensor's memory is. The default is the CPU.
struct Place {
  uint8_t id = 0;

  bool is_cpu() const { return id == 0; }
  std::string name() const;
  friend bool operator==(Place, Place) = default;
};

std::string_view version();
// The SIMD instruction set that the CPU kernels chose, such as "AVX2".
std::string instruction_set();
// The kernel libraries that are available. Asking loads them.
std::vector<std::string> backends();

int get_num_threads();
void set_num_threads(int count);

// Flags go by their full names, such as "FLAGS_use_onednn". An environment variable of the same
// name gives the starting value.
using FlagValue = std::variant<bool, int64_t>;
FlagValue get_flag(std::string_view name);
void set_flag(std::string_view name, FlagValue value);
std::vector<std::string> flag_names();
// The few that hold text, such as a path, are apart from those.
std::string get_text_flag(std::string_view name);
void set_text_flag(std::string_view name, std::string_view value);
std::vector<std::string> text_flag_names();

// Host buffers above 256 bytes; smaller ones live inside their tensor and are not counted.
struct MemoryStats {
  int64_t allocated_bytes = 0;
  int64_t peak_allocated_bytes = 0;
  int64_t cached_bytes = 0;         // Free, and kept for reuse up to FLAGS_allocator_cache_mb.
  int64_t allocations = 0;          // Requests so far.
  int64_t system_allocations = 0;   // Those that the cache could not serve.
  int64_t peak_reserved_bytes = 0;  // The most that was allocated and cached together.
};
MemoryStats memory_stats();
enum class Peak : uint8_t { kBoth, kAllocated, kReserved };
void reset_peak_memory(Peak peak = Peak::kBoth);
// Returns cached buffers to the system.
void empty_cache();

}  // namespace oarlock
