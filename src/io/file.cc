#include "io/file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/check.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

void check_system(bool succeeded, const char* action, const std::string& path) {
  if (succeeded) return;
  const std::string reason = std::generic_category().message(errno);
  fail(ErrorKind::kExternal, "", "cannot {} '{}': {}", action, path, reason);
}

// Opening a pipe could block, and renaming over a device would remove it.
void check_regular_or_absent(const std::string& path) {
  check(path.find('\0') == std::string::npos, "", "the path holds a null character");
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    fail(ErrorKind::kExternal, "", "'{}' is not a regular file", path);
  }
}

}  // namespace

InputFile::InputFile(std::string path) : path_(std::move(path)) {
  check_regular_or_absent(path_);
  file_.reset(std::fopen(path_.c_str(), "rbe"));
  struct stat status = {};
  check_system(file_ && fstat(fileno(file_.get()), &status) == 0, "open", path_);
  size_ = status.st_size;
}

void InputFile::read(void* destination, int64_t count) {
  if (count == 0 || std::fread(destination, count, 1, file_.get()) == 1) return;
  check_system(std::ferror(file_.get()) == 0, "read", path_);
  fail(ErrorKind::kInvalidArgument, "", "'{}' ends too early", path_);
}

std::string InputFile::head(size_t count) const {
  std::string bytes(count, '\0');
  const ssize_t length = pread(fileno(file_.get()), bytes.data(), count, 0);
  check_system(length >= 0, "read", path_);
  bytes.resize(length);
  return bytes;
}

std::shared_ptr<char> InputFile::map() const {
  void* pages = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                     fileno(file_.get()), 0);
  check_system(pages != MAP_FAILED, "map", path_);
  return {static_cast<char*>(pages), [size = size_](char* first) { munmap(first, size); }};
}

void append_to_file(const std::string& path, const std::string& text) {
  check_regular_or_absent(path);
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "abe"));
  check_system(file != nullptr, "open", path);
  std::setvbuf(file.get(), nullptr, _IONBF, 0);
  check_system(std::fwrite(text.data(), 1, text.size(), file.get()) == text.size(), "write", path);
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  check_regular_or_absent(path_);
  check(fs::path(path_).has_filename(), "", "'{}' has no file name", path_);
  // Failures here surface in fopen. A symbolic link stays, and its target is replaced.
  std::error_code ignored;
  if (const fs::path target = fs::canonical(path_, ignored); !target.empty()) path_ = target;
  const fs::path directory = fs::path(path_).parent_path();
  fs::create_directories(directory, ignored);

  static std::atomic<int64_t> attempts = 0;
  do {
    temporary_ = directory / fmt::format(".oarlock-{}-{}.tmp", getpid(), attempts++);
    file_.reset(std::fopen(temporary_.c_str(), "wbxe"));
  } while (!file_ && errno == EEXIST);
  check_system(file_ != nullptr, "create", path_);
  if (const fs::file_status old = fs::status(path_, ignored); fs::exists(old)) {
    fs::permissions(temporary_, old.permissions(), ignored);
  }
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) std::remove(temporary_.c_str());
}

void AtomicFile::write(const void* data, int64_t count) {
  check_system(count == 0 || std::fwrite(data, count, 1, file_.get()) == 1, "write", path_);
}

void AtomicFile::commit() {
  check_system(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0, "write", path_);
  check_system(std::rename(temporary_.c_str(), path_.c_str()) == 0, "replace", path_);
  temporary_.clear();
}

}  // namespace oarlock
