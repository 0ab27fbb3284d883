#include "backends/cpu/linalg/lapack.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <string>

#include "core/check.h"
#include "oarlock/ops/decompositions.h"

namespace oarlock {
namespace {

std::atomic<const std::string*> preferred_file = nullptr;

}  // namespace

// A former name is not freed, since a thread that is loading the library may be reading it.
void set_lapack_library(std::string_view file) { preferred_file = new std::string(file); }

namespace cpu {
namespace {

struct Lapack {
  void* library;
  const char* prefix;  // SciPy's build of OpenBLAS has one before each symbol.
  // Null unless this is an OpenBLAS with a pool of its own, which LibraryCall cannot limit.
  int (*get_threads)() = nullptr;
  void (*set_threads)(int) = nullptr;

  template <class Pointer = void*>
  Pointer find(std::string_view name) const {
    return reinterpret_cast<Pointer>(dlsym(library, fmt::format("{}{}", prefix, name).c_str()));
  }
};

const Lapack* open_file(const char* file) {
  constexpr int kOwnPool = 1;
  void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return nullptr;
  for (const char* prefix : {"scipy_", ""}) {
    Lapack lapack{library, prefix};
    if (lapack.find("dgesdd_") == nullptr) continue;
    const auto threading = lapack.find<int (*)()>("openblas_get_parallel");
    if (threading != nullptr && threading() == kOwnPool) {
      lapack.get_threads = lapack.find<int (*)()>("openblas_get_num_threads");
      lapack.set_threads = lapack.find<void (*)(int)>("openblas_set_num_threads");
    }
    wait_for_libraries_at_fork();
    return new Lapack(lapack);
  }
  dlclose(library);
  return nullptr;
}

constexpr const char* kVariable = "OARLOCK_LAPACK";

const Lapack* open_lapack() {
  if (const char* chosen = std::getenv(kVariable)) return open_file(chosen);
  const std::string* preferred = preferred_file;
  const Lapack* found = preferred != nullptr ? open_file(preferred->c_str()) : nullptr;
  for (const char* file : {"libopenblas.so.0", "liblapack.so.3"}) {
    if (found == nullptr) found = open_file(file);
  }
  return found;
}

}  // namespace

void* find_lapack_routine(char type, std::string_view name) {
  const Lapack* lapack = load_once<open_lapack>();
  if (lapack == nullptr) {
    if (const char* chosen = std::getenv(kVariable)) {
      fail(ErrorKind::kUnavailable, {}, "{}={} is no LAPACK that can be loaded", kVariable, chosen);
    }
    fail(ErrorKind::kUnavailable, {},
         "this needs LAPACK: run `pip install scipy-openblas32`, install the system's "
         "libopenblas.so.0 or liblapack.so.3, or name a library in {}",
         kVariable);
  }
  // Checked each time, since threadpoolctl may have raised it.
  if (lapack->set_threads != nullptr && lapack->get_threads() != 1) lapack->set_threads(1);
  void* routine = lapack->find(fmt::format("{}{}_", type, name));
  if (routine == nullptr) fail(ErrorKind::kUnavailable, {}, "LAPACK lacks {}{}", type, name);
  return routine;
}

int lapack_size(double size) {
  check(size <= INT32_MAX, {}, "the matrix is too large for LAPACK's 32-bit sizes");
  return static_cast<int>(size);
}

void share_lapack_batch(const Tensor& x, FunctionRef<void(int64_t, int64_t)> body) {
  constexpr int64_t kMostCalls = 48;  // OpenBLAS has buffers for only so many at once.
  const int64_t count = count_matrices(x);
  const int64_t parts = std::min(count, kMostCalls);
  if (parts == 0) return;
  const int64_t work = (4096 * count + 256 * x.numel()) / parts;
  parallel_for(parts, work, [&](int64_t begin, int64_t end) {
    body(start_of_part(begin, parts, count), start_of_part(end, parts, count));
  });
}

}  // namespace cpu
}  // namespace oarlock
