// Guards on Python objects, for oarlock/jit/_guards/reach.py.
//
// Note [Borrowed pointers]: guards own no object that could hold others, so they keep nothing alive
// and take part in no cycle. Reading through their pointers is safe because of their order: an
// object is read only after its weak reference was found alive, or an earlier guard found it in its
// container. Another object at a freed address passes only if its type and contents are the same.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "bindings/interop.h"

namespace oarlock::python {

// Each `add_` method adds a guard that some state stays as it is now. Most return the objects that
// they found, so that the caller can guard those too.
class Guards {
 public:
  Guards() = default;
  Guards(const Guards&) = delete;
  Guards& operator=(const Guards&) = delete;

  // Guards the object's identity, class and class attributes. False if that is impossible.
  bool add_object(nb::handle object);
  // Guards the references that `base`, a native base class, holds in `object`, by its tp_traverse.
  nb::list add_referents(nb::handle object, const nb::type_object& base);
  // All keys in order. An item is (key, value), or (key,) if the value may change.
  void add_items(nb::handle dict, const nb::list& items);
  nb::list add_entry(nb::handle dict, const nb::str& key);
  nb::list add_slot(nb::handle object, nb::handle descriptor);
  nb::list add_code_and_defaults(nb::handle function);
  nb::object add_dict(nb::handle object);
  // `read(object)` must stay equal. Neither `read` nor its result may hold objects.
  void add_probe(nb::handle object, nb::callable read);

  size_t size() const { return guards_.size(); }
  // The position of a guard that does not hold, or -1.
  int64_t failure() const;
  // The address of each guarded tensor, and 0 for others, up to the last guarded one.
  std::vector<intptr_t> guarded_among(nb::handle tensors) const;
  // The storages of the guarded tensors, to be compared only.
  std::vector<const void*> storages() const;

 private:
  // Numbers and strings are compared by value, and owned. Other objects are compared by identity.
  struct Expected {
    explicit Expected(PyObject* object);
    bool matches(PyObject* other) const;

    PyObject* object;  // Null if the entry must be absent.
    nb::object value;
  };
  struct Object {
    nb::object weak_reference;  // Null if its type has no weak references.
    PyTypeObject* type;
    unsigned type_version;
    unsigned own_version;  // For a class; else 0.
    bool holds(PyObject* owner) const;
  };
  using Axes = std::pair<Dims, Dims>;  // Shape and strides.
  struct TensorLayout {
    const void* storage;
    int64_t offset;
    DType dtype;
    bool wants_gradient;
    std::unique_ptr<Axes> axes;  // On the heap, to keep the variant small.
    bool holds(PyObject* owner) const;
  };
  struct Referents {
    traverseproc traverse;
    std::vector<Expected> expected;
    bool holds(PyObject* owner) const;
  };
  struct Items {
    std::vector<std::pair<Expected, Expected>> expected;  // A null value may change.
    mutable uint64_t version;                             // Of the dict, when this last held.
    bool holds(PyObject* owner) const;
  };
  struct Entry {
    nb::object key;
    Expected expected;
    mutable uint64_t version;
    bool holds(PyObject* owner) const;
  };
  struct Slot {
    Py_ssize_t offset;
    Expected expected;
    bool holds(PyObject* owner) const;
  };
  struct InstanceDict {
    PyObject* dict;
    bool holds(PyObject* owner) const;
  };
  struct Probe {
    nb::object read;
    nb::object expected;
    bool holds(PyObject* /*owner*/) const { return true; }  // failure() runs probes last.
  };
  struct Guard {
    PyObject* owner;
    std::variant<Object, TensorLayout, Referents, Items, Entry, Slot, InstanceDict, Probe> test;
  };

  void add_field(nb::handle object, Py_ssize_t offset, nb::list& found);

  std::vector<Guard> guards_;
  std::vector<size_t> probes_;
  std::vector<PyObject*> tensors_;  // Sorted.
};

// Whether all objects are of the exact type Tensor, without names or attributes.
bool are_plain_tensors(const nb::tuple& objects);

void bind_guards(nb::module_& module);
void bind_call_log(nb::module_& module);

}  // namespace oarlock::python
