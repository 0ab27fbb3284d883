// Files whose every failure is an Error that names the path.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <utility>

#include "oarlock/error.h"

namespace oarlock {

// A failed system call.
class SystemError : public Error {
 public:
  SystemError(int code, std::string detail)
      : Error(ErrorKind::kExternal, "", std::move(detail)), code_(code) {}

  // The value of errno.
  int code() const { return code_; }

 private:
  int code_;
};

void check_system(bool succeeded, const char* action, const std::string& path);
// Opening a pipe could block, and renaming over a device would remove it.
void check_regular_or_absent(const std::string& path);

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

class InputFile {
 public:
  explicit InputFile(std::string path);

  int64_t size() const { return size_; }
  // Reads exactly the next `count` bytes.
  void read(void* destination, int64_t count);
  // Up to `count` bytes from the start, wherever read() has come to.
  std::string head(size_t count) const;
  // All of it. Writes to these pages never reach the file.
  std::shared_ptr<char> map() const;

 private:
  std::string path_;
  std::unique_ptr<std::FILE, CloseFile> file_;
  int64_t size_ = 0;
};

// In one write, so that threads do not mix theirs.
void append_to_file(const std::string& path, const std::string& text);

}  // namespace oarlock
