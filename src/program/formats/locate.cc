#include "program/formats/locate.h"

#include <fmt/ranges.h>

#include <filesystem>
#include <optional>
#include <set>

#include "core/check.h"
#include "io/atomic_file.h"
#include "io/crc32.h"

namespace oarlock::program {
namespace {

namespace fs = std::filesystem;

bool is_file(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

// A configuration is often named like its model.
bool is_program(const Location& candidate) {
  constexpr size_t kHead = 256;
  if (!is_file(candidate.program())) return false;
  if (candidate.extension != ".json")
    return candidate.extension == ".pdmodel" || !candidate.is_paddle();
  const bool is_only_choice =
      is_file(candidate.weights()) && !is_file(candidate.prefix + ".pdmodel");
  return is_only_choice ||
         InputFile(candidate.program()).head(kHead).find("base_code") != std::string::npos;
}

// As in Paddle, the newer format comes first.
std::optional<Location> find_paddle_program(const std::string& prefix) {
  for (const char* extension : {".json", ".pdmodel"}) {
    if (Location candidate{prefix, extension}; is_program(candidate)) return candidate;
  }
  return std::nullopt;
}

std::string checksum_of(const std::string& path) {
  if (!is_file(path)) return "";
  const InputFile file(path);
  return fmt::format(" {} {:08x}", file.size(),
                     file.size() > 0 ? crc32(file.map().get(), file.size()) : 0);
}

std::string note_on(const Location& replaced) {
  return replaced.extension + checksum_of(replaced.program()) +
         (replaced.is_paddle() ? checksum_of(replaced.weights()) : "") + "\n";
}

std::string path_of_note(const std::string& prefix) { return prefix + ".replaced"; }

std::optional<Location> at_prefix(const std::string& prefix) {
  constexpr size_t kLongestNote = 128;
  Location own{prefix, ".oarlock"};
  std::optional<Location> paddle = find_paddle_program(prefix);
  if (!is_program(own)) return paddle;
  if (!paddle) return own;
  if (is_file(path_of_note(prefix))) {
    const std::string note = InputFile(path_of_note(prefix)).head(kLongestNote);
    const bool names_own = note.starts_with(own.extension);
    if (note == note_on(names_own ? own : *paddle)) return names_own ? paddle : own;
  }
  fail(ErrorKind::kInvalidArgument, {},
       "both '{}' and '{}' exist, and either may be the older; give the whole name of one",
       own.program(), paddle->program());
}

Location split(const fs::path& file) {
  return {(file.parent_path() / file.stem()).string(), file.extension().string()};
}

std::optional<Location> in_folder(const std::string& folder) {
  std::set<std::string> prefixes;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (const Location found = split(entry.path()); is_program(found))
      prefixes.insert(found.prefix);
  }
  check(prefixes.size() <= 1, {}, "'{}' has several programs; give one of {}", folder,
        fmt::format("{}", fmt::join(prefixes, ", ")));
  return prefixes.empty() ? std::nullopt : at_prefix(*prefixes.begin());
}

}  // namespace

Location locate(const std::string& path) {
  check(path.find('\0') == std::string::npos, {}, "the path holds a null character");
  if (const std::optional<Location> found = at_prefix(path)) return *found;
  if (const Location whole = split(path);
      is_file(path) && (whole.extension == ".json" || is_program(whole))) {
    return whole;
  }
  if (const std::optional<Location> found = in_folder(path)) return *found;
  check_regular_or_absent(path + ".oarlock");
  throw SystemError(ENOENT, fmt::format("there is no program at '{0}': neither '{0}.oarlock', "
                                        "'{0}.json' nor '{0}.pdmodel' exists",
                                        path));
}

bool has_paddle_program(const std::string& prefix) {
  return find_paddle_program(prefix).has_value();
}

void note_saved(const Location& saved) {
  const Location own{saved.prefix, ".oarlock"};
  const std::optional<Location> paddle = find_paddle_program(saved.prefix);
  if (!paddle || !is_program(own)) return;
  const std::string note = note_on(saved.is_paddle() ? own : *paddle);
  AtomicFile file(path_of_note(saved.prefix));
  file.write(note.data(), std::ssize(note));
  file.commit();
}

}  // namespace oarlock::program
