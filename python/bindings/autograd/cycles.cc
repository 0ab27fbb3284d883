// Python's garbage collector sees only Python objects. So for the length of a collection, autograd
// graphs are mirrored by such objects.
//
// A *group* is a part of a graph (a tensor, a node, a gradient slot or a callback's state) with all
// that only it keeps alive. The group's *proxy* has the reference count of that first part, and
// refers to the group's callbacks and to the proxies of the parts that it shares. A reference that
// the mirror does not know, such as a running pass's, so keeps a proxy alive as any other would.
//
// The mirror is generational: a collection of young objects leaves out the older nodes.
#include "bindings/autograd/cycles.h"
#include "graph/leaf.h"
#include "oarlock/ops/elementwise/arithmetic.h"

#include <array>
#include <deque>
#include <unordered_map>
#include <variant>

namespace oarlock::python {
namespace {

using detail::Ref;
using State = std::shared_ptr<ReferenceOwner>;

std::atomic<int64_t> callback_count = 0;

int64_t count_of(const detail::Counted& part) { return part.references; }
template <class T>
int64_t count_of(const Ref<T>& part) {
  return count_of(*part);
}
int64_t count_of(const State& part) { return part.use_count(); }

// Hashes the addresses of the parts that it visits, to detect a change to the graph.
struct Digest : ReferenceVisitor {
  void visit(TensorImpl& tensor) override { add(&tensor); }
  void visit(Node& node) override { add(&node); }
  void visit(GradSlot& slot) override { add(&slot); }
  void visit(const State& state) override { add(state.get()); }
  void add(const void* part) { value = (value + reinterpret_cast<uintptr_t>(part)) * kOddFactor; }

  static constexpr uint64_t kOddFactor = 0x9E3779B97F4A7C15;
  uint64_t value = 0;
};

struct Part {
  std::variant<Ref<TensorImpl>, Ref<Node>, Ref<GradSlot>, State> held;
  int64_t references;  // The reference count, not counting `held`.
  uint64_t digest = 0;

  void visit_references(ReferenceVisitor& visitor) const {
    std::visit([&](const auto& part) { visitor.visit_references(*part); }, held);
  }
  bool is_unchanged() const {
    Digest now;
    visit_references(now);
    return now.value == digest &&
           std::visit([](const auto& part) { return count_of(part); }, held) == references + 1;
  }
};

struct Group {
  std::vector<Part> parts;
  std::vector<const Group*> shared;
  std::vector<Callback*> callbacks;
  PyObject* proxy = nullptr;  // Null if the group refers to nothing.
  bool was_unreachable = false;
  bool is_garbage = false;
};

struct Proxy {
  PyObject ob_base;
  Group* group;  // Null after the collection.
};

Group*& group_of(PyObject* proxy) { return reinterpret_cast<Proxy*>(proxy)->group; }

int traverse_proxy(PyObject* self, visitproc visit, void* arg) {
  const Group* group = group_of(self);
  if (group == nullptr) return 0;
  // Finalizers have run since the group was found unreachable, and may have resurrected it.
  if (group->was_unreachable && !std::ranges::all_of(group->parts, &Part::is_unchanged)) return 0;
  for (const Group* other : group->shared) Py_VISIT(other->proxy);
  for (const Callback* callback : group->callbacks) Py_VISIT(callback->object().ptr());
  return 0;
}

void finalize_proxy(PyObject* self) {
  if (Group* group = group_of(self)) group->was_unreachable = true;
}

int clear_proxy(PyObject* self) {
  if (Group* group = group_of(self)) group->is_garbage = true;
  return 0;
}

PyTypeObject* proxy_type = nullptr;

PyTypeObject* make_proxy_type() {
  std::array slots = {PyType_Slot{Py_tp_traverse, reinterpret_cast<void*>(traverse_proxy)},
                      PyType_Slot{Py_tp_finalize, reinterpret_cast<void*>(finalize_proxy)},
                      PyType_Slot{Py_tp_clear, reinterpret_cast<void*>(clear_proxy)},
                      PyType_Slot{}};
  PyType_Spec spec{"oarlock._C.GraphProxy", sizeof(Proxy), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC, slots.data()};
  return reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)));
}

class Mirror final : Digest {
 public:
  // Nodes up to the number `last_old` are left out.
  explicit Mirror(uint64_t last_old) : last_old_(last_old) {}
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;

  ~Mirror() {
    for (Group& group : groups_) {
      if (group.proxy == nullptr) continue;
      group_of(group.proxy) = nullptr;
      Py_SET_REFCNT(group.proxy, Py_REFCNT(group.proxy) - group.parts[0].references + 1);
      Py_DECREF(group.proxy);
    }
    for (Group& group : groups_) {
      if (group.is_garbage) break_cycles(group);
    }
  }

  // `x` is a member of a Python object.
  void add_root(const Tensor& x) {
    outside_.shared.clear();
    visit_tensor(x);
    if (!outside_.shared.empty()) roots_[&x] = {&x.impl(), outside_.shared[0]};
  }

  void add_holder(PyObject* holder, VisitInstance visit_references) {
    outside_.shared.clear();
    value = 0;
    visit_references(holder, *this);
    holders_[holder] = {value, outside_.shared};
  }

  void complete() {
    // Both lists grow during the loop, so iterators would dangle.
    for (size_t next = 0; next < groups_.size(); ++next) {  // NOLINT(modernize-loop-convert)
      current_ = &groups_[next];
      for (size_t i = 0; i < current_->parts.size(); ++i) {  // NOLINT(modernize-loop-convert)
        value = 0;
        current_->parts[i].visit_references(*this);
        current_->parts[i].digest = value;
      }
    }
    for (Group& group : groups_) {
      if (group.shared.empty() && group.callbacks.empty()) continue;
      group.proxy = checked(PyType_GenericAlloc(proxy_type, 0));
      group_of(group.proxy) = &group;
      Py_SET_REFCNT(group.proxy, group.parts[0].references);
    }
  }

  PyObject* proxy_of(const Tensor& x) const {
    const auto root = roots_.find(&x);
    const bool is_known = root != roots_.end() && x.defined() && root->second.tensor == &x.impl();
    return is_known ? root->second.group->proxy : nullptr;
  }

  int visit_proxies(PyObject* holder, VisitInstance visit_references, visitproc visit,
                    void* arg) const {
    const auto found = holders_.find(holder);
    if (found == holders_.end()) return 0;
    Digest now;
    visit_references(holder, now);
    if (now.value != found->second.digest) return 0;
    for (const Group* group : found->second.groups) Py_VISIT(group->proxy);
    return 0;
  }

 private:
  struct Holder {
    uint64_t digest;
    std::vector<const Group*> groups;
  };
  struct Root {
    const TensorImpl* tensor;
    const Group* group;
  };

  void visit(TensorImpl& tensor) override { visit_counted(tensor); }
  void visit(GradSlot& slot) override { visit_counted(slot); }
  void visit(Node& node) override {
    if (node.sequence <= last_old_) return add(&node);
    visit_counted(node);
  }
  void visit(const State& state) override {
    Group* group = group_for(state.get(), count_of(state));
    if (group == nullptr) return;
    const int64_t references = count_of(state);
    group->parts.push_back({state, references});
    if (auto* callback = dynamic_cast<Callback*>(state.get())) group->callbacks.push_back(callback);
  }
  template <class T>
  void visit_counted(T& part) {
    const int64_t references = count_of(part);
    if (Group* group = group_for(&part, references)) {
      group->parts.push_back({Ref<T>::share(&part), references});
    }
  }

  // Notes a reference to `part`. Returns the group that it must join, or null if it has one.
  Group* group_for(const void* part, int64_t references) {
    add(part);
    if (references == 1 && current_ != &outside_) return current_;
    const auto [entry, is_new] = heads_.try_emplace(part);
    if (is_new) entry->second = &groups_.emplace_back();
    current_->shared.push_back(entry->second);
    return is_new ? entry->second : nullptr;
  }

  // Edges lead to older nodes, so every cycle has a callback or a leaf's gradient in it.
  static void break_cycles(const Group& group) {
    for (Callback* callback : group.callbacks) callback->clear();
    for (const Part& part : group.parts) {
      if (const auto* slot = std::get_if<Ref<GradSlot>>(&part.held)) orphan(slot->get());
    }
  }

  uint64_t last_old_;
  std::deque<Group> groups_;
  Group outside_;  // Stands for the Python object whose member is being visited.
  Group* current_ = &outside_;
  std::unordered_map<const void*, Group*> heads_;
  std::unordered_map<const Tensor*, Root> roots_;
  std::unordered_map<PyObject*, Holder> holders_;
};

std::vector<std::pair<traverseproc, VisitInstance>> holder_types;
nb::handle get_objects;    // Of the gc module, which cannot be imported once the interpreter exits.
Mirror* mirror = nullptr;  // Only during a collection.
// For each generation, the newest node at its last collection.
std::array<uint64_t, 3> last_old_nodes = {};

std::unique_ptr<Mirror> make_mirror(int generation, uint64_t last_old) {
  auto made = std::make_unique<Mirror>(last_old);
  // No Python code may run while references are counted, so the objects are listed beforehand.
  std::vector<nb::list> generations;
  for (int i = 0; i <= generation; ++i) generations.emplace_back(get_objects(i));
  for (const nb::list& objects : generations) {
    for (const nb::handle object : objects) {
      if (is_tensor(object.ptr())) made->add_root(unwrap(object.ptr()));
      for (const auto& [traverse, visit_references] : holder_types) {
        if (Py_TYPE(object.ptr())->tp_traverse == traverse)
          made->add_holder(object.ptr(), visit_references);
      }
    }
  }
  made->complete();
  return made;
}

void on_collection(const nb::str& phase, const nb::dict& info) {
  delete std::exchange(mirror, nullptr);
  if (callback_count == 0 || std::string_view(phase.c_str()) != "start") return;
  const int generation = nb::cast<int>(info["generation"]);
  const uint64_t last_old = generation == 2 ? 0 : last_old_nodes.at(generation);
  std::fill_n(last_old_nodes.begin(), generation + 1, latest_sequence());
  mirror = make_mirror(generation, last_old).release();
}

}  // namespace

Callback::Callback(nb::handle object) : object_(object) {
  if (proxy_type == nullptr) {
    proxy_type = make_proxy_type();
    const nb::module_ gc = nb::module_::import_("gc");
    get_objects = nb::getattr(gc, "get_objects").release();
    gc.attr("callbacks").attr("append")(nb::cpp_function(on_collection));
  }
  ++callback_count;
}

Callback::~Callback() { --callback_count; }

void register_holder(traverseproc traverse, VisitInstance visit_references) {
  holder_types.emplace_back(traverse, visit_references);
}

int traverse_holder(PyObject* self, VisitInstance visit_references, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  return mirror != nullptr ? mirror->visit_proxies(self, visit_references, visit, arg) : 0;
}

int visit_callbacks(const Tensor& x, visitproc visit, void* arg) {
  if (mirror != nullptr) Py_VISIT(mirror->proxy_of(x));
  return 0;
}

}  // namespace oarlock::python
