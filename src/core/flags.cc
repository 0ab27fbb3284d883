#include "core/flags.h"

#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "core/check.h"
#include "oarlock/runtime.h"

namespace oarlock {

std::atomic<int64_t> flags::use_onednn = 1;
std::atomic<int64_t> flags::use_autotune = 0;
std::atomic<int64_t> flags::cpu_deterministic = 0;
std::atomic<int64_t> flags::check_static = 0;
std::atomic<int64_t> flags::use_stride_kernel = 1;
std::atomic<int64_t> flags::enable_api_kernel_fallback = 1;
std::atomic<int64_t> flags::allocator_cache_mb = 1024;

namespace {

// Nothing reads it: it asks for the order of backward that the engine always has.
std::atomic<int64_t> use_accuracy_compatible_kernel = 0;

struct Flag {
  const char* name;
  std::atomic<int64_t>* value;
  int64_t highest = 1;  // Values start at 0, and a flag that ends at 1 is a switch.
};

// An old name comes before the current one, which therefore wins in the environment.
constexpr std::array kFlags = {
    Flag{"FLAGS_use_mkldnn", &flags::use_onednn},
    Flag{"FLAGS_use_onednn", &flags::use_onednn},
    Flag{"FLAGS_use_autotune", &flags::use_autotune},
    Flag{"FLAGS_use_accuracy_compatible_kernel", &use_accuracy_compatible_kernel},
    Flag{"FLAGS_cpu_deterministic", &flags::cpu_deterministic},
    Flag{"FLAGS_check_static", &flags::check_static},
    Flag{"FLAGS_use_stride_kernel", &flags::use_stride_kernel},
    Flag{"FLAGS_enable_api_kernel_fallback", &flags::enable_api_kernel_fallback},
    Flag{"FLAGS_allocator_cache_mb", &flags::allocator_cache_mb, int64_t{1} << 40},
};

const Flag& find_flag(std::string_view name, std::string_view op) {
  for (const Flag& flag : kFlags) {
    if (name == flag.name) return flag;
  }
  fail(ErrorKind::kInvalidArgument, op, "there is no flag '{}'", name);
}

std::optional<int64_t> parse(std::string_view text) {
  if (text == "true" || text == "True" || text == "TRUE") return 1;
  if (text == "false" || text == "False" || text == "FALSE") return 0;
  int64_t value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

// Runs as the library loads, where an exception would end the process.
[[gnu::constructor]] void read_environment() {
  for (const Flag& flag : kFlags) {
    const char* text = std::getenv(flag.name);
    if (text == nullptr) continue;
    const std::optional<int64_t> value = parse(text);
    if (value && *value >= 0 && *value <= flag.highest) {
      *flag.value = *value;
    } else {
      fmt::print(stderr, "oarlock: {}={} is not a value from 0 to {}; it stays {}\n", flag.name,
                 text, flag.highest, flag.value->load());
    }
  }
}

}  // namespace

FlagValue get_flag(std::string_view name) {
  const Flag& flag = find_flag(name, "get_flags");
  if (flag.highest == 1) return flag.value->load() != 0;
  return flag.value->load();
}

void set_flag(std::string_view name, FlagValue value) {
  const Flag& flag = find_flag(name, "set_flags");
  const int64_t number = std::visit([](auto held) -> int64_t { return held; }, value);
  check(number >= 0 && number <= flag.highest, "set_flags", "{} takes 0 to {}, not {}", name,
        flag.highest, number);
  *flag.value = number;
}

std::vector<std::string> flag_names() {
  std::vector<std::string> names;
  names.reserve(kFlags.size());
  for (const Flag& flag : kFlags) names.emplace_back(flag.name);
  return names;
}

}  // namespace oarlock
