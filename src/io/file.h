// Files whose every failure is an Error that names the path.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>

namespace oarlock {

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

// Writes beside `path`, which changes only in commit().
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(const void* data, int64_t count);
  void commit();

 private:
  std::string path_;
  std::string temporary_;
  std::unique_ptr<std::FILE, CloseFile> file_;
};

}  // namespace oarlock
