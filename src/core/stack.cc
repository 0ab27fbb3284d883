#include "core/stack.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <unordered_map>

#ifdef OARLOCK_BACKTRACE_HEADER
#include OARLOCK_BACKTRACE_HEADER
#endif

#include "core/check.h"
#include "core/locks.h"
#include "core/upcalls.h"

namespace oarlock {

constinit Interpreter interpreter;

namespace {

std::string demangled(const char* name) {
  if (name == nullptr) return "?";
  const std::unique_ptr<char, decltype(&std::free)> readable(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  return readable ? readable.get() : name;
}

// A return address stands for several lines where calls were inlined.
struct Site {
  bool is_own = false;
  std::vector<SourceLine> lines;
};

#ifdef OARLOCK_BACKTRACE_HEADER
std::string text_of_line(const char* path, int number) {
  std::ifstream file(path);
  std::string text;
  for (int i = 0; i < number; ++i) {
    if (!std::getline(file, text)) return {};
  }
  return text.erase(0, text.find_first_not_of(" \t"));
}

void ignore_error(void* /*data*/, const char* /*message*/, int /*number*/) {}

// Making it reads no file yet.
backtrace_state* const debug_information =
    backtrace_create_state(nullptr, 1, ignore_error, nullptr);

void read_debug_information(uintptr_t address, Site& site) {
  const auto add = [](void* data, uintptr_t, const char* file, int line, const char* function) {
    if (file != nullptr) {
      static_cast<Site*>(data)->lines.push_back(
          {file, line, demangled(function), text_of_line(file, line)});
    }
    return 0;
  };
  if (debug_information != nullptr) {
    backtrace_pcinfo(debug_information, address, add, ignore_error, &site);
  }
}
#else
void read_debug_information(uintptr_t /*address*/, Site& /*site*/) {}
#endif

Site describe(const void* return_address) {
  const char* call = static_cast<const char*>(return_address) - 1;
  Dl_info own = {};
  Dl_info found = {};
  dladdr(reinterpret_cast<const void*>(&demangled), &own);
  if (dladdr(call, &found) == 0) return {};
  Site site{.is_own = found.dli_fbase == own.dli_fbase};
  read_debug_information(reinterpret_cast<uintptr_t>(call), site);
  if (site.lines.empty()) {
    const std::ptrdiff_t offset = call - static_cast<const char*>(found.dli_fbase);
    site.lines.push_back(
        {fmt::format("{}+{:#x}", found.dli_fname, offset), 0, demangled(found.dli_sname)});
  }
  return site;
}

// mutex_of() guards it.
auto& sites = *new std::unordered_map<const void*, Site>;

const Site& site_at(const void* address) {
  {
    const std::lock_guard lock(mutex_of(&sites));
    if (const auto found = sites.find(address); found != sites.end()) return found->second;
  }
  Site site = describe(address);
  const std::lock_guard lock(mutex_of(&sites));
  return sites.try_emplace(address, std::move(site)).first->second;
}

// Inline functions of the headers are compiled into the user's program.
bool is_library_code(const SourceLine& line) {
  return line.file.find("include/oarlock/") != std::string::npos ||
         line.file.find("/include/c++/") != std::string::npos;
}

}  // namespace

Stack native_stack(size_t depth, bool with_own_frames) {
  std::array<void*, 4 * kDeepestStack> addresses = {};
  const int count = backtrace(addresses.data(), addresses.size());
  Stack stack;
  for (int i = 1; i < count; ++i) {
    const Site& site = site_at(addresses[i]);
    for (const SourceLine& line : site.lines) {
      if (with_own_frames || !(site.is_own || is_library_code(line))) stack.push_back(&line);
      if (stack.size() == depth || line.function == "main") return stack;
    }
  }
  return stack;
}

std::string location_of(const SourceLine& line) {
  return line.line == 0 ? line.file : fmt::format("{}:{}", line.file, line.line);
}

std::string format_stack(const Stack& stack) {
  std::string text;
  for (auto at = stack.rbegin(); at != stack.rend(); ++at) {
    const SourceLine& line = **at;
    text += fmt::format("\n  File \"{}\"", line.file);
    if (line.line != 0) text += fmt::format(", line {}", line.line);
    text += ", in " + line.function;
    if (!line.text.empty()) text += "\n    " + line.text;
  }
  return text;
}

std::string type_name(const std::type_info& type) { return demangled(type.name()); }

}  // namespace oarlock
