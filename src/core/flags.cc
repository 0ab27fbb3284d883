#include "core/flags.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <set>

#include "core/check.h"
#include "core/locks.h"
#include "core/tools.h"
#include "oarlock/runtime.h"

namespace oarlock {

std::atomic<int64_t> flags::use_onednn = 1;
std::atomic<int64_t> flags::use_autotune = 0;
std::atomic<int64_t> flags::cpu_deterministic = 0;
std::atomic<int64_t> flags::check_static = 0;
std::atomic<int64_t> flags::use_stride_kernel = 1;
std::atomic<int64_t> flags::enable_api_kernel_fallback = 1;
std::atomic<int64_t> flags::allocator_cache_mb = 1024;
std::atomic<int64_t> flags::packed_weights_mb = 1024;
std::atomic<int64_t> flags::conv_winograd = 1;
std::atomic<int64_t> flags::call_stack_level = 1;
std::atomic<int64_t> flags::check_nan_inf = 0;
std::atomic<int64_t> flags::check_nan_inf_level = 0;
std::atomic<int64_t> flags::log_level = 0;
std::atomic<int64_t> flags::log_memory_stats = 0;
std::atomic<int64_t> flags::benchmark = 0;
std::atomic<int64_t> flags::collective_timeout = 1800;
std::atomic<int64_t> flags::check_collectives = 0;
std::atomic<int64_t> flags::stage_collectives = 0;
constinit flags::Text flags::forward_stack_path;
constinit flags::Text flags::nan_inf_skipped_ops;
constinit flags::Text flags::nan_inf_checked_ops;

// Every value is kept, since another thread may be reading an old one.
void flags::Text::set(std::string_view value) {
  static constinit std::set<std::string, std::less<>>* values = nullptr;
  const std::lock_guard lock(mutex_of(&values));
  if (values == nullptr) values = new std::set<std::string, std::less<>>;
  value_ = value.empty() ? nullptr : &*values->emplace(value).first;
}

namespace {

// Unused: this flag asks for the order of backward that the engine always has.
std::atomic<int64_t> use_accuracy_compatible_kernel = 0;
// The CUDA plug-in asks for these by name.
std::atomic<int64_t> cudnn_deterministic = 0;
std::atomic<int64_t> cudnn_exhaustive_search = 0;
// Only Python reads it.
std::atomic<int64_t> amp_on_cpu = 0;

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
    Flag{"FLAGS_amp_on_cpu", &amp_on_cpu},
    Flag{"FLAGS_check_static", &flags::check_static},
    Flag{"FLAGS_use_stride_kernel", &flags::use_stride_kernel},
    Flag{"FLAGS_enable_api_kernel_fallback", &flags::enable_api_kernel_fallback},
    Flag{"FLAGS_allocator_cache_mb", &flags::allocator_cache_mb, int64_t{1} << 40},
    Flag{"FLAGS_packed_weights_mb", &flags::packed_weights_mb, int64_t{1} << 40},
    Flag{"FLAGS_conv_winograd", &flags::conv_winograd},
    Flag{"FLAGS_call_stack_level", &flags::call_stack_level, 3},
    Flag{"FLAGS_check_nan_inf", &flags::check_nan_inf},
    Flag{"FLAGS_check_nan_inf_level", &flags::check_nan_inf_level, 3},
    Flag{"GLOG_v", &flags::log_level, 100},
    Flag{"FLAGS_v", &flags::log_level, 100},
    Flag{"FLAGS_log_memory_stats", &flags::log_memory_stats},
    Flag{"FLAGS_benchmark", &flags::benchmark},
    Flag{"FLAGS_collective_timeout", &flags::collective_timeout, INT32_MAX},
    Flag{"FLAGS_check_collectives", &flags::check_collectives},
    Flag{"FLAGS_stage_collectives", &flags::stage_collectives},
    Flag{"FLAGS_cudnn_deterministic", &cudnn_deterministic},
    Flag{"FLAGS_cudnn_exhaustive_search", &cudnn_exhaustive_search},
};

struct TextFlag {
  const char* name;
  flags::Text* value;
};

constexpr std::array kTextFlags = {
    TextFlag{"FLAGS_dump_grad_node_forward_stack_path", &flags::forward_stack_path},
    TextFlag{"FLAGS_check_nan_inf_skipped_ops", &flags::nan_inf_skipped_ops},
    TextFlag{"FLAGS_check_nan_inf_checked_ops", &flags::nan_inf_checked_ops},
};

template <class Table>
const auto& find_in(const Table& table, std::string_view name, std::string_view op) {
  const auto is_it = [&](const auto& flag) { return name == flag.name; };
  if (const auto found = std::ranges::find_if(table, is_it); found != table.end()) return *found;
  check_type(std::ranges::none_of(kFlags, is_it), op, "{} holds a number, not text", name);
  check_type(std::ranges::none_of(kTextFlags, is_it), op, "{} holds text, not a number", name);
  fail(ErrorKind::kInvalidArgument, op, "there is no flag '{}'", name);
}

template <class Table>
std::vector<std::string> names_in(const Table& table) {
  std::vector<std::string> names;
  names.reserve(table.size());
  for (const auto& flag : table) names.emplace_back(flag.name);
  return names;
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
  for (const TextFlag& flag : kTextFlags) {
    if (const char* text = std::getenv(flag.name)) flag.value->set(text);
  }
  update_tools();
}

}  // namespace

FlagValue get_flag(std::string_view name) {
  const Flag& flag = find_in(kFlags, name, "get_flags");
  if (flag.highest == 1) return flag.value->load() != 0;
  return flag.value->load();
}

void set_flag(std::string_view name, FlagValue value) {
  const Flag& flag = find_in(kFlags, name, "set_flags");
  const int64_t number = std::visit([](auto held) -> int64_t { return held; }, value);
  check(number >= 0 && number <= flag.highest, "set_flags", "{} takes 0 to {}, not {}", name,
        flag.highest, number);
  *flag.value = number;
  update_tools();
}

std::vector<std::string> flag_names() { return names_in(kFlags); }

std::string get_text_flag(std::string_view name) {
  return std::string(find_in(kTextFlags, name, "get_flags").value->get());
}

void set_text_flag(std::string_view name, std::string_view value) {
  const TextFlag& flag = find_in(kTextFlags, name, "set_flags");
  check(value.find('\0') == std::string_view::npos, "set_flags", "{} cannot hold a null character",
        name);
  flag.value->set(value);
  update_tools();
}

std::vector<std::string> text_flag_names() { return names_in(kTextFlags); }

}  // namespace oarlock
