#include "io/atomic_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <ctime>
#include <filesystem>
#include <random>

#include "core/check.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = ".oarlock-";
constexpr std::string_view kSuffix = ".tmp";
constexpr mode_t kNewFileMode = 0666;
constexpr int kMostLinks = 40;  // As in the kernel.
constexpr time_t kStaleSeconds = time_t{24} * 60 * 60;
constexpr uint64_t kSmallDirectoryBytes = 64 << 10;

uint64_t random_number() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>()(source);
}

std::string prefix_of_this_host() {
  std::array<char, 65> host = {};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}{}-", kPrefix, host.data());
}

fs::path directory_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

std::string temporary_beside(const std::string& path) {
  return directory_of(path) /
         fmt::format("{}{:016x}{}", prefix_of_this_host(), random_number(), kSuffix);
}

// The end of a chain of symbolic links, which need not exist. Failures surface when it is opened.
fs::path target_of(const std::string& path) {
  std::error_code ignored;
  fs::path target = fs::absolute(path, ignored);
  for (int i = 0; i < kMostLinks && fs::is_symlink(target, ignored); ++i)
    target = target.parent_path() / fs::read_symlink(target, ignored);
  return target;
}

// A shared file system may not show the locks of another host, so there the file must be old too.
void remove_if_abandoned(int directory, const char* name, bool is_from_this_host) {
  const int file = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return;
  const bool is_free = flock(file, LOCK_SH | LOCK_NB) == 0;
  const bool is_in_use = !is_free && errno == EWOULDBLOCK;
  struct stat status = {};
  const bool is_stale =
      fstat(file, &status) == 0 && std::time(nullptr) - status.st_mtime > kStaleSeconds;
  if ((is_free && is_from_this_host) || (is_stale && !is_in_use)) unlinkat(directory, name, 0);
  close(file);
}

// A large directory is listed only now and then, or filling it would take quadratic time.
void sweep(const fs::path& directory) {
  struct stat status = {};
  if (stat(directory.c_str(), &status) != 0) return;
  if (random_number() % (static_cast<uint64_t>(status.st_size) + 1) > kSmallDirectoryBytes) return;
  const std::string own_prefix = prefix_of_this_host();
  DIR* graph = opendir(directory.c_str());
  if (graph == nullptr) return;
  while (const dirent* entry = readdir(graph)) {  // NOLINT(concurrency-mt-unsafe): not shared.
    const std::string_view name = entry->d_name;
    if (name.starts_with(kPrefix) && name.ends_with(kSuffix))
      remove_if_abandoned(dirfd(graph), entry->d_name, name.starts_with(own_prefix));
  }
  closedir(graph);
}

std::string path_of_descriptor(int file) { return fmt::format("/proc/self/fd/{}", file); }

// Where there are no locks, sweep() goes by age alone.
void lock(int file) {
  while (flock(file, LOCK_EX) != 0 && errno == EINTR) continue;
}

}  // namespace

AtomicFile::AtomicFile(const std::string& path) {
  check_regular_or_absent(path);
  check(fs::path(path).has_filename(), "", "'{}' has no file name", path);
  path_ = target_of(path);
  const fs::path directory = directory_of(path_);
  std::error_code ignored;
  fs::create_directories(directory, ignored);
  sweep(directory);
  if (!create_unnamed()) create_named();
  struct stat old = {};
  if (stat(path_.c_str(), &old) == 0) fchmod(fileno(file_.get()), old.st_mode & ALLPERMS);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
  if (!backup_.empty()) unlink(backup_.c_str());
}

bool AtomicFile::create_unnamed() {
  const int file =
      open(directory_of(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode);
  if (file < 0) return false;
  file_.reset(fdopen(file, "wb"));
  if (!file_) close(file);
  // Without /proc it could never be given a name.
  if (!file_ || access(path_of_descriptor(file).c_str(), F_OK) != 0) return false;
  lock(file);
  return true;
}

void AtomicFile::create_named() {
  do {
    temporary_ = temporary_beside(path_);
    file_.reset(std::fopen(temporary_.c_str(), "wbxe"));
    check_system(file_ != nullptr, "create", path_);
    lock(fileno(file_.get()));
  } while (access(temporary_.c_str(), F_OK) != 0 && errno == ENOENT);  // A sweep came first.
}

void AtomicFile::write(const void* data, int64_t count) {
  check_system(count == 0 || std::fwrite(data, count, 1, file_.get()) == 1, "write", path_);
}

void AtomicFile::prepare() {
  const int file = fileno(file_.get());
  check_system(std::fflush(file_.get()) == 0 && fsync(file) == 0, "write", path_);
  if (!temporary_.empty()) return;
  temporary_ = temporary_beside(path_);
  const std::string source = path_of_descriptor(file);
  check_system(
      linkat(AT_FDCWD, source.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) == 0,
      "create", path_);
}

void AtomicFile::roll_back() const {
  if (replaces_) {
    std::rename(backup_.c_str(), path_.c_str());
  } else {
    unlink(path_.c_str());
  }
}

void AtomicFile::commit() { commit_together(std::array{this}); }

void AtomicFile::commit_together(std::span<AtomicFile* const> files) {
  for (AtomicFile* file : files) file->prepare();
  // A second link also spares the rename the freeing of the old file's blocks, which is slow.
  for (AtomicFile* file : files) {
    if (file == files.back()) break;
    file->backup_ = temporary_beside(file->path_);
    file->replaces_ = link(file->path_.c_str(), file->backup_.c_str()) == 0 || errno != ENOENT;
  }
  size_t done = 0;
  try {
    for (; done < files.size(); ++done) {
      AtomicFile& file = *files[done];
      check_system(std::rename(file.temporary_.c_str(), file.path_.c_str()) == 0, "replace",
                   file.path_);
      file.temporary_.clear();
    }
  } catch (...) {
    for (const AtomicFile* file : files.first(done)) file->roll_back();
    throw;
  }
}

}  // namespace oarlock
