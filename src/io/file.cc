#include "io/file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/check.h"

namespace oarlock {

namespace fs = std::filesystem;

void check_system(bool succeeded, const char* action, const std::string& path) {
  if (succeeded) return;
  const int code = errno;
  const std::string reason = std::generic_category().message(code);
  throw SystemError(code, fmt::format("cannot {} '{}': {}", action, path, reason));
}

void check_regular_or_absent(const std::string& path) {
  check(path.find('\0') == std::string::npos, "", "the path holds a null character");
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    fail(ErrorKind::kExternal, "", "'{}' is not a regular file", path);
  }
}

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

}  // namespace oarlock
