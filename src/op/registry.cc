#include "op/registry.h"

#include <algorithm>
#include <map>

#include "core/locks.h"
#include "op/kernel.h"

namespace oarlock {
namespace {

struct Entry {
  const OpDef* op = nullptr;   // Null until the definition has run.
  const char* user = nullptr;  // What last asked for this name.
};

// mutex_of() guards it.
struct Registry {
  std::map<std::string_view, Entry> entries;
  std::multimap<std::string_view, const OpDef*> amp_aliases;
  bool has_passed_check = false;
};

// Never destroyed: ops may run while the process exits.
Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

std::string describe_unknown(std::string_view name, std::string_view user) {
  return fmt::format("{} names the op '{}', which does not exist", user, name);
}

const Entry& required_entry(const char* name, const char* user) {
  Registry& all = registry();
  const std::lock_guard lock(mutex_of(&all));
  if (all.has_passed_check && !all.entries.contains(name)) {
    fail(ErrorKind::kNotFound, "registry", "{}", describe_unknown(name, user));
  }
  Entry& entry = all.entries[name];
  entry.user = user;
  return entry;
}

}  // namespace

OpRegistration::OpRegistration(const OpDef* op) {
  Registry& all = registry();
  const std::lock_guard lock(mutex_of(&all));
  Entry& entry = all.entries[op->name];
  check(entry.op == nullptr, "registry", "two ops are named '{}'", op->name);
  entry.op = op;
  for (std::string_view rest = op->amp.aliases; !rest.empty();) {
    const std::string_view alias = rest.substr(0, rest.find(' '));
    all.amp_aliases.emplace(alias, op);
    rest.remove_prefix(std::min(alias.size() + 1, rest.size()));
  }
}

OpHandle::OpHandle(const char* name) : op_(&required_entry(name, "a handle").op) {}

void require_op(const char* name, const char* user) { required_entry(name, user); }

const OpDef* find_op(std::string_view name) {
  const Registry& all = registry();
  const std::lock_guard lock(mutex_of(&all));
  const auto found = all.entries.find(name);
  return found != all.entries.end() ? found->second.op : nullptr;
}

std::vector<const OpDef*> registered_ops() {
  const Registry& all = registry();
  const std::lock_guard lock(mutex_of(&all));
  std::vector<const OpDef*> ops;
  for (const auto& [name, entry] : all.entries) {
    if (entry.op != nullptr) ops.push_back(entry.op);
  }
  return ops;
}

std::vector<const OpDef*> ops_selected_by(std::string_view name) {
  std::vector<const OpDef*> ops;
  if (const OpDef* op = find_op(name)) ops.push_back(op);
  const Registry& all = registry();
  const std::lock_guard lock(mutex_of(&all));
  const auto [first, last] = all.amp_aliases.equal_range(name);
  for (auto at = first; at != last; ++at) ops.push_back(at->second);
  return ops;
}

bool needs_kernel(const OpDef& op) {
  return op.infer != nullptr && op.kind != OpKind::kView && op.kind != OpKind::kAllocation;
}

void check_registry() {
  Registry& all = registry();
  std::string faults;
  const auto add_fault = [&](const std::string& fault) {
    faults += (faults.empty() ? "" : "; ") + fault;
  };
  for (const OpDef* op : registered_ops()) {
    if (needs_kernel(*op) && !has_cpu_kernel(op->name)) {
      add_fault(fmt::format("the op '{}' has no CPU kernel", op->name));
    }
  }
  const std::lock_guard lock(mutex_of(&all));
  for (const auto& [name, entry] : all.entries) {
    if (entry.op == nullptr) add_fault(describe_unknown(name, entry.user));
  }
  if (!faults.empty()) fail(ErrorKind::kNotFound, "registry", "{}", faults);
  all.has_passed_check = true;
}

}  // namespace oarlock
