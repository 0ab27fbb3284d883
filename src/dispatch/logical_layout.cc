#include "dispatch/logical_layout.h"

#include <algorithm>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "core/locks.h"
#include "dispatch/apply.h"
#include "graph/node.h"
#include "lazy/context.h"
#include "op/registry.h"

namespace oarlock {
namespace {

// Not owned: a tensor leaves its group before it is destroyed.
struct Member {
  TensorImpl* impl;
  Geometry logical;
  // Members that are views of each other for autograd, though some are copies, have one number. The
  // result's is 0, and a detached alias starts another.
  int64_t history;
};

struct Group {
  int64_t bytes = 0;
  const char* refusal = nullptr;
  bool has_copies = false;
  int64_t last_history = 0;
  std::list<Member> members;  // Oldest first.
};

struct Entry {
  std::shared_ptr<Group> group;
  std::list<Member>::iterator member;
};

// A result has no entry until something aliases it. Never destroyed: tensors outlive statics.
auto* const entries = new std::unordered_map<const TensorImpl*, Entry>;

// Guards the entries, the groups, and the members' moves to other memory.
[[nodiscard]] std::unique_lock<std::mutex> lock_groups() {
  return std::unique_lock(mutex_of(entries));
}

Entry* find_entry(const TensorImpl* x) {
  const auto found = entries->find(x);
  return found == entries->end() ? nullptr : &found->second;
}

Geometry row_major(const TensorImpl& x) { return {x.shape, contiguous_strides(x.shape)}; }

Entry& add_member(const std::shared_ptr<Group>& group, Member member) {
  TensorImpl& impl = *member.impl;
  std::list<Member> node = {std::move(member)};
  Entry& entry = entries->try_emplace(&impl, Entry{group, node.begin()}).first->second;
  if (!group->members.empty()) {
    group->has_copies |= group->members.front().impl->storage.get() != impl.storage.get();
  }
  group->members.splice(group->members.end(), node);
  impl.has_logical_layout = true;
  return entry;
}

Entry& entry_of(TensorImpl& x) {
  if (Entry* entry = find_entry(&x)) return *entry;
  return add_member(std::make_shared<Group>(Group{x.numel * item_size(x.dtype)}),
                    {&x, row_major(x), /*history=*/0});
}

void remove_member(TensorImpl& x) {
  x.has_logical_layout = false;
  const auto entry = entries->find(&x);
  if (entry == entries->end()) return;
  entry->second.group->members.erase(entry->second.member);
  entries->erase(entry);
}

// The attributes are the dtype, the place and the length.
const OpHandle kEmpty("empty");

// A member's elements, and where they belong. An axis that repeats an element counts once.
struct Part {
  Tensor values;
  Geometry logical;

  static Part of(const Member& member) {
    const TensorImpl& x = *member.impl;
    Geometry physical{x.shape, x.strides, x.offset};
    for (int axis = 0; axis < x.shape.size(); ++axis) {
      if (x.strides[axis] == 0) physical.shape[axis] = std::min<int64_t>(x.shape[axis], 1);
    }
    Part part{make_meta(physical, x.dtype), member.logical};
    part.logical.shape = physical.shape;
    part.values.impl().storage = x.storage;
    part.values.impl().place = x.place;
    return part;
  }
  int64_t bytes() const { return values.numel() * item_size(values.dtype()); }
};

Ref<Storage> gather(const std::vector<Part>& parts, int64_t bytes) {
  const auto whole = std::ranges::find(parts, bytes, &Part::bytes);
  const std::span<const Part> needed = whole == parts.end() ? parts : std::span(&*whole, 1);
  const Tensor& first = needed.front().values;
  const Tensor memory = apply(*kEmpty, {},
                              Dims{static_cast<int64_t>(first.dtype()), first.place().id,
                                   ceil_div(bytes, item_size(first.dtype()))});
  for (const auto& [values, logical] : needed) {
    copy_outside_graph(make_alias(memory, logical, values.dtype()), values);
  }
  Storage& storage = *memory.impl().storage;
  storage.version = 0;
  for (const Part& part : parts) {
    note_grad_flow_change(part.values);
    const Storage& old = *part.values.impl().storage;
    if (old.buffer >= 0) note_effect("it laid out a tensor that it did not compute");
    storage.version = std::max<uint32_t>(storage.version, old.version);
    if (part.values.dtype() != first.dtype()) storage.reinterpreted = true;
  }
  return memory.impl().storage;
}

// Makes `x` show the same elements as `source`. Returns the storage that it had.
Ref<Storage> point_at(TensorImpl& x, const TensorImpl& source) {
  x.dtype = source.dtype;
  x.place = source.place;
  x.shape = source.shape;
  x.strides = source.strides;
  x.offset = source.offset;
  x.numel = source.numel;
  x.contiguous = source.contiguous;
  return std::exchange(x.storage, source.storage);
}

// The references that a move drops. They are freed after the lock.
struct Released {
  std::vector<Ref<Storage>> storages;
  std::vector<Ref<TensorImpl>> bases;
  std::map<int64_t, Tensor> new_bases;  // By history.
};

// A write through a view changes the history of its base, and the copies have no base. The original
// result cannot serve, since another thread may be destroying it, so all members get a new base.
void share_base(const Group& group, int64_t history, TensorImpl& base, Released& released) {
  const auto whole = std::ranges::find_if(group.members, [&](const Member& member) {
    const TensorImpl& x = *member.impl;
    return member.history == history && x.numel * item_size(x.dtype) == group.bytes;
  });
  if (whole == group.members.end()) return;
  const TensorImpl& model = *whole->impl;
  point_at(base, model);
  base.requires_grad = model.requires_grad;
  base.node = model.node;
  base.slot = model.slot;
  for (const Member& member : group.members) {
    TensorImpl& x = *member.impl;
    const Entry* head = find_entry(x.base ? x.base.get() : &x);
    if (head == nullptr || head->member->history != history) continue;
    // Setting stop_gradient takes a tensor out of the history that it shared.
    const TensorImpl& owner = *head->member->impl;
    const bool is_own_leaf = &owner != &model && owner.grad_slot && !owner.node;
    if (owner.requires_grad != model.requires_grad || is_own_leaf) continue;
    if (x.base.get() != &model) x.base_sequence = base.node ? base.node->sequence : 0;
    released.bases.push_back(std::exchange(x.base, Ref<TensorImpl>::share(&base)));
  }
}

void move_members(const Tensor& x, const Ref<Storage>& storage) {
  Released released;
  const auto lock = lock_groups();
  if (!has_logical_layout(x)) return;
  const std::shared_ptr<Group> group = entry_of(x.impl()).group;
  std::vector<Tensor> layouts;  // Made first, since nothing may fail halfway.
  std::set<int64_t> histories = {0};
  for (const Member& member : group->members) {
    layouts.push_back(make_meta(member.logical, member.impl->dtype));
    if (group->has_copies && !histories.insert(member.history).second) {
      released.new_bases[member.history] = make_meta(Shape{}, x.dtype());
    }
  }
  released.storages.reserve(layouts.size());
  released.bases.reserve(layouts.size());
  for (auto layout = layouts.begin(); const Member& member : group->members) {
    TensorImpl& impl = *member.impl;
    TensorImpl& logical = (layout++)->impl();
    released.storages.push_back(std::exchange(impl.storage, storage));
    impl.strides = std::move(logical.strides);
    impl.offset = logical.offset;
    impl.contiguous = logical.contiguous;
  }
  for (const auto& [history, base] : released.new_bases) {
    share_base(*group, history, base.impl(), released);
  }
  while (!group->members.empty()) remove_member(*group->members.front().impl);
}

}  // namespace

void detail::leave_alias_group(TensorImpl& impl) noexcept {
  const auto lock = lock_groups();
  const Entry* entry = find_entry(&impl);
  const std::shared_ptr<Group> group = entry != nullptr ? entry->group : nullptr;
  remove_member(impl);
  // A last member whose strides are the logical ones is an ordinary tensor again. That is the usual
  // fate of the flattened copy of a convolution's result.
  if (!group || group->members.size() != 1 || group->refusal != nullptr) return;
  const Member& last = group->members.front();
  if (same_strides(last.logical.shape, last.logical.strides, last.impl->strides)) {
    remove_member(*last.impl);
  }
}

Tensor logical_alias(const Tensor& x) {
  return has_logical_layout(x) ? make_alias(x, membership_of(x).logical) : x;
}

void start_alias_group(const Tensor& x) {
  if (has_logical_layout(x)) detail::leave_alias_group(x.impl());
  if (!x.is_contiguous()) x.impl().has_logical_layout.store(true, std::memory_order_relaxed);
}

void join_alias_group(const Tensor& view, const Tensor& source, const Geometry& logical,
                      bool shares_history) {
  const auto lock = lock_groups();
  if (!has_logical_layout(source)) return;
  TensorImpl& impl = source.impl();
  const std::shared_ptr<Group> group = entry_of(impl).group;
  const Entry* head = shares_history ? find_entry(impl.base ? impl.base.get() : &impl) : nullptr;
  const int64_t history = head != nullptr ? head->member->history : ++group->last_history;
  add_member(group, {&view.impl(), logical, history});
}

void join_alias_group(const OpCall& view_call) {
  const Tensor source = logical_alias(view_call.in(0));
  const TensorRefs inputs = {source};
  OpCall logical(view_call.op, inputs, view_call.attrs);
  view_call.op.infer(logical);
  // There are none if only the strides in memory allow the view, which ops use among themselves.
  for (int i = 0; i < logical.outputs.size(); ++i) {
    join_alias_group(view_call.out(i), view_call.in(0), geometry_of(logical.out(i)));
  }
}

void refuse_writes(const Tensor& copy, const char* reason) {
  const auto lock = lock_groups();
  entry_of(copy.impl()).group->refusal = reason;
}

void adopt_logical_layout(const Tensor& x) {
  std::vector<Part> parts;  // Freed after the lock.
  int64_t bytes = 0;
  {
    const auto lock = lock_groups();
    if (!has_logical_layout(x)) return;
    const Group& group = *entry_of(x.impl()).group;
    if (group.refusal != nullptr) return;
    bytes = group.bytes;
    parts.reserve(group.members.size());
    for (const Member& member : group.members) parts.push_back(Part::of(member));
  }
  move_members(x, gather(parts, bytes));
}

void unify_alias_group(const Tensor& x) {
  // A replayed trace would write without looking for copies.
  if (x.impl().storage->buffer >= 0) {
    note_effect("it wrote to a channels-last or transposed result that it did not compute");
  }
  {
    const auto lock = lock_groups();
    const Entry* entry = find_entry(&x.impl());
    if (entry == nullptr) return;
    Group& group = *entry->group;
    check(group.refusal == nullptr, {}, "{}", group.refusal != nullptr ? group.refusal : "");
    const auto is_apart = [&](const Member& member) {
      return member.impl->storage.get() != x.impl().storage.get();
    };
    group.has_copies = group.has_copies && std::ranges::any_of(group.members, is_apart);
    if (!group.has_copies) return;
  }
  adopt_logical_layout(x);
}

void take_memory(const Tensor& x, const Tensor& data) {
  if (has_logical_layout(x)) detail::leave_alias_group(x.impl());
  // Freed last: memory from another library may run its code, and so let other threads in.
  const Ref<TensorImpl> old_base = std::exchange(x.impl().base, {});
  const Ref<Storage> old_storage = point_at(x.impl(), data.impl());
}

Membership membership_of(const Tensor& x) {
  const auto lock = lock_groups();
  const Entry* entry = find_entry(&x.impl());
  if (entry == nullptr) {
    return {&x.impl(), has_logical_layout(x) ? row_major(x.impl()) : geometry_of(x),
            1,         x.numel() * item_size(x.dtype()),
            nullptr,   true};
  }
  const Group& group = *entry->group;
  return {&group,      entry->member->logical, std::ssize(group.members),
          group.bytes, group.refusal,          entry->member->history == 0};
}

void restore_membership(const Tensor& x, const Membership& membership, const Tensor& other) {
  const auto lock = lock_groups();
  const std::shared_ptr<Group> group =
      other.defined() ? entry_of(other.impl()).group
                      : std::make_shared<Group>(Group{membership.group_bytes, membership.refusal});
  const int64_t history = membership.shares_history ? 0 : ++group->last_history;
  add_member(group, {&x.impl(), membership.logical, history});
}

}  // namespace oarlock
