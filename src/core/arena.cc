#include "core/arena.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace oarlock {
namespace {

constexpr int64_t kSmallest = int64_t{1} << 14;
constexpr int64_t kAddresses = int64_t{1} << 32;
constexpr int64_t kAlignment = 64;

[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_in_scope = false;

// Null where addresses are scarce, or where AddressSanitizer must see each buffer.
char* reserve() {
#ifdef OARLOCK_CHECKS_ADDRESSES
  return nullptr;
#else
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return nullptr;
  void* memory = mmap(nullptr, kAddresses, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  madvise(memory, kAddresses, MADV_HUGEPAGE);
#endif
  return static_cast<char*>(memory);
#endif
}

}  // namespace

ArenaScope::ArenaScope(bool is_used) : outer_(std::exchange(is_in_scope, is_used)) {}
ArenaScope::~ArenaScope() { is_in_scope = outer_; }

void* Arena::allocate(int64_t bytes) {
  if (!is_in_scope || bytes < kSmallest || is_unavailable_ || count_ == std::ssize(used_))
    return nullptr;
  if (base_ == nullptr) base_ = reserve();
  is_unavailable_ = base_ == nullptr;
  bytes = (bytes + kAlignment - 1) / kAlignment * kAlignment;
  int64_t begin = 0;
  int next = 0;
  for (; next < count_ && used_[next].begin - begin < bytes; ++next) begin = used_[next].end;
  if (is_unavailable_ || bytes > kAddresses - begin) return nullptr;
  std::copy_backward(&used_[next], &used_[count_], &used_[count_] + 1);
  used_[next] = {begin, begin + bytes};
  ++count_;
  idle_ = std::max<int64_t>(idle_ - bytes, 0);
  return base_ + begin;
}

bool Arena::free(void* buffer) {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(buffer) - reinterpret_cast<uintptr_t>(base_);
  if (base_ == nullptr || offset >= kAddresses) return false;
  Range* const last = used_.data() + count_;
  Range* found =
      std::ranges::lower_bound(used_.data(), last, static_cast<int64_t>(offset), {}, &Range::begin);
  idle_ += found->end - found->begin;
  std::copy(found + 1, last, found);
  --count_;
  return true;
}

void Arena::trim() {
  if (base_ == nullptr) return;
  const int64_t page = sysconf(_SC_PAGESIZE);
  for (int i = 0; i <= count_; ++i) {
    const int64_t begin = i == 0 ? 0 : (used_[i - 1].end + page - 1) / page * page;
    const int64_t end = i == count_ ? kAddresses : used_[i].begin / page * page;
    if (begin < end) madvise(base_ + begin, end - begin, MADV_DONTNEED);
  }
  idle_ = 0;
}

}  // namespace oarlock
