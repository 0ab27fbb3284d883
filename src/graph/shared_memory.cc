#include "graph/shared_memory.h"

#include <unordered_map>

#include "core/check.h"
#include "core/locks.h"

namespace oarlock {
namespace {

struct Contents {
  uint32_t version;
  size_t checksum;
};

// The contents of each storage when it was first shared. An entry stays until another storage is
// shared at that address. Storages reuse their addresses, which bounds the size of the table.
auto* const first_shared = new std::unordered_map<const Storage*, Contents>;

size_t checksum_of(const Storage& storage) {
  return std::hash<std::string_view>()(
      {static_cast<const char*>(storage.handle), static_cast<size_t>(storage.bytes)});
}

}  // namespace

void mark_exported(Storage& storage) {
  if (storage.is_shared()) return;
  const bool may_be_saved = !storage.unique();
  const Contents contents{storage.version, may_be_saved ? checksum_of(storage) : 0};
  const std::lock_guard lock(mutex_of(first_shared));
  if (may_be_saved) {
    (*first_shared)[&storage] = contents;
  } else {
    first_shared->erase(&storage);
  }
  storage.exported = true;
}

void check_unchanged_by_others(const Tensor& saved, std::string_view reader) {
  const Storage& storage = *saved.impl().storage;
  size_t checksum = 0;
  {
    const std::lock_guard lock(mutex_of(first_shared));
    const auto found = first_shared->find(&storage);
    if (found == first_shared->end() || found->second.version != storage.version) return;
    checksum = found->second.checksum;
  }
  if (checksum_of(storage) == checksum) return;
  fail(ErrorKind::kPreconditionNotMet, reader,
       "a {} tensor of shape {} that its gradient needs was changed in place, by a library that "
       "shares its memory. Share a clone instead",
       saved.dtype(), saved.shape());
}

}  // namespace oarlock
