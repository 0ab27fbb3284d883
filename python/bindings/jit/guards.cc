#include "bindings/jit/guards.h"

#include <nanobind/stl/vector.h>
#include <structmember.h>

#include <algorithm>
#include <bit>

#include "bindings/support/interpreter.h"
#include "graph/node.h"

namespace oarlock::python {
namespace {

bool counts_by_value(PyObject* x) {
  return PyFloat_CheckExact(x) || PyLong_CheckExact(x) || PyUnicode_CheckExact(x) ||
         PyBytes_CheckExact(x);
}

// CPython retires the tag when the class or a base changes, and never reuses it. 0 is no tag.
unsigned version_of(PyTypeObject* type) {
  _PyType_Lookup(type, nb::str("__class__").ptr());  // A lookup assigns the type a tag.
  return type->tp_version_tag;
}

// Until Python 3.12, every change gives a dict a new version, so its items need no comparing.
uint64_t dict_version([[maybe_unused]] PyObject* dict) {
#if PY_VERSION_HEX < 0x030C0000
  return reinterpret_cast<PyDictObject*>(dict)->ma_version_tag;
#else
  return 0;
#endif
}

bool is_untouched(PyObject* dict, uint64_t version) {
  return version != 0 && dict_version(dict) == version;
}

PyTypeObject* as_type(PyObject* object) { return reinterpret_cast<PyTypeObject*>(object); }

PyObject* field_at(PyObject* object, Py_ssize_t offset) {
  return *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object) + offset);
}

// Calls `visit` on each referent until it returns false.
template <class Visit>
bool all_referents(PyObject* object, traverseproc traverse, Visit visit) {
  const auto step = [](PyObject* referent, void* function) {
    return (*static_cast<Visit*>(function))(referent) ? 0 : 1;
  };
  return traverse(object, step, &visit) == 0;
}

}  // namespace

bool are_plain_tensors(const nb::tuple& objects) {
  return std::all_of(objects.begin(), objects.end(), [](nb::handle object) {
    if (Py_TYPE(object.ptr()) != tensor_type) return false;
    const auto* x = reinterpret_cast<const PyTensor*>(object.ptr());
    return x->name == nullptr && (x->dict == nullptr || PyDict_GET_SIZE(x->dict) == 0);
  });
}

Guards::Expected::Expected(PyObject* object) : object(object) {
  if (object != nullptr && counts_by_value(object)) value = nb::borrow(object);
}

bool Guards::Expected::matches(PyObject* other) const {
  if (other == object) [[likely]] {
    return true;
  }
  if (!value.is_valid() || other == nullptr || Py_TYPE(other) != Py_TYPE(object)) return false;
  if (!PyFloat_CheckExact(other)) return PyObject_RichCompareBool(other, object, Py_EQ) == 1;
  return std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(other)) ==
         std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(object));
}

bool Guards::Object::holds(PyObject* owner) const {
  if (weak_reference.is_valid() &&
      reinterpret_cast<PyWeakReference*>(weak_reference.ptr())->wr_object != owner) {
    return false;
  }
  return Py_TYPE(owner) == type && type->tp_version_tag == type_version &&
         (own_version == 0 || as_type(owner)->tp_version_tag == own_version);
}

bool Guards::TensorLayout::holds(PyObject* owner) const {
  const Tensor& x = unwrap(owner);
  const detail::TensorImpl& impl = x.impl();
  return impl.storage.get() == storage && impl.offset == offset && impl.dtype == dtype &&
         impl.shape == axes->first && impl.strides == axes->second &&
         requires_grad(x) == wants_gradient;
}

bool Guards::Referents::holds(PyObject* owner) const {
  auto next = expected.begin();
  const auto is_next = [&](PyObject* x) {
    if (next == expected.end()) return false;
    return (next++)->matches(x);
  };
  return all_referents(owner, traverse, is_next) && next == expected.end();
}

bool Guards::Items::holds(PyObject* owner) const {
  if (is_untouched(owner, version)) return true;
  if (PyDict_GET_SIZE(owner) != std::ssize(expected)) return false;
  Py_ssize_t position = 0;
  const bool is_same =
      std::ranges::all_of(expected, [&](const std::pair<Expected, Expected>& item) {
        PyObject* key = nullptr;
        PyObject* value = nullptr;
        PyDict_Next(owner, &position, &key, &value);
        return item.first.matches(key) &&
               (item.second.object == nullptr || item.second.matches(value));
      });
  if (is_same) version = dict_version(owner);
  return is_same;
}

bool Guards::Entry::holds(PyObject* owner) const {
  if (is_untouched(owner, version)) return true;
  PyObject* value = PyDict_GetItemWithError(owner, key.ptr());
  if (value == nullptr && PyErr_Occurred() != nullptr) throw nb::python_error();
  if (!expected.matches(value)) return false;
  version = dict_version(owner);
  return true;
}

bool Guards::Slot::holds(PyObject* owner) const {
  return expected.matches(field_at(owner, offset));
}

bool Guards::InstanceDict::holds(PyObject* owner) const {
  if (const Py_ssize_t offset = Py_TYPE(owner)->tp_dictoffset; offset > 0) {
    return field_at(owner, offset) == dict;
  }
  return nb::steal(checked(PyObject_GenericGetDict(owner, nullptr))).ptr() == dict;
}

bool Guards::add_object(nb::handle object) {
  PyObject* owner = object.ptr();
  PyTypeObject* type = Py_TYPE(owner);
  const bool is_class = PyType_Check(owner);
  Object test{{}, type, version_of(type), is_class ? version_of(as_type(owner)) : 0};
  if (test.type_version == 0 || (is_class && test.own_version == 0)) return false;
  if (type->tp_weaklistoffset != 0) test.weak_reference = nb::weakref(object);
  guards_.push_back({owner, std::move(test)});
  if (is_tensor(owner)) {
    const Tensor& x = unwrap(owner);
    const detail::TensorImpl& impl = x.impl();
    guards_.push_back(
        {owner, TensorLayout{impl.storage.get(), impl.offset, impl.dtype, requires_grad(x),
                             std::make_unique<Axes>(impl.shape, impl.strides)}});
    tensors_.insert(std::ranges::upper_bound(tensors_, owner), owner);
  }
  return true;
}

nb::list Guards::add_referents(nb::handle object, const nb::type_object& base) {
  Referents test{as_type(base.ptr())->tp_traverse};
  check_type(PyObject_TypeCheck(object.ptr(), as_type(base.ptr())) && test.traverse != nullptr,
             "add_referents", "needs a container and its class");
  nb::list found;
  const auto keep = [&](PyObject* x) { return PyList_Append(found.ptr(), x) == 0; };
  if (!all_referents(object.ptr(), test.traverse, keep)) throw nb::python_error();
  for (const nb::handle referent : found) test.expected.emplace_back(referent.ptr());
  guards_.push_back({object.ptr(), std::move(test)});
  return found;
}

void Guards::add_items(nb::handle dict, const nb::list& items) {
  check_type(PyDict_Check(dict.ptr()), "add_items", "needs a dict");
  Items test{{}, 0};
  for (const nb::handle entry : items) {
    const auto item = nb::cast<nb::tuple>(entry);
    test.expected.emplace_back(item[0].ptr(), item.size() > 1 ? item[1].ptr() : nullptr);
  }
  guards_.push_back({dict.ptr(), std::move(test)});
}

nb::list Guards::add_entry(nb::handle dict, const nb::str& key) {
  check_type(PyDict_Check(dict.ptr()), "add_entry", "needs a dict");
  nb::list found;
  PyObject* value = PyDict_GetItemWithError(dict.ptr(), key.ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  if (value != nullptr) found.append(nb::handle(value));
  guards_.push_back({dict.ptr(), Entry{key, Expected(value), 0}});
  return found;
}

void Guards::add_field(nb::handle object, Py_ssize_t offset, nb::list& found) {
  PyObject* value = field_at(object.ptr(), offset);
  if (value != nullptr) found.append(nb::handle(value));
  guards_.push_back({object.ptr(), Slot{offset, Expected(value)}});
}

nb::list Guards::add_slot(nb::handle object, nb::handle descriptor) {
  check_type(Py_TYPE(descriptor.ptr()) == &PyMemberDescr_Type, "add_slot", "needs a member");
  const auto* slot = reinterpret_cast<PyMemberDescrObject*>(descriptor.ptr());
  const PyMemberDef& member = *slot->d_member;
  nb::list found;
  if (PyObject_TypeCheck(object.ptr(), slot->d_common.d_type) &&
      (member.type == T_OBJECT || member.type == T_OBJECT_EX)) {
    add_field(object, member.offset, found);
  }
  return found;
}

nb::list Guards::add_code_and_defaults(nb::handle function) {
  check_type(PyFunction_Check(function.ptr()), "add_code_and_defaults", "needs a function");
  nb::list found;
  add_field(function, offsetof(PyFunctionObject, func_code), found);
  add_field(function, offsetof(PyFunctionObject, func_defaults), found);
  add_field(function, offsetof(PyFunctionObject, func_kwdefaults), found);
  return found;
}

nb::object Guards::add_dict(nb::handle object) {
  nb::object dict = nb::steal(checked(PyObject_GenericGetDict(object.ptr(), nullptr)));
  guards_.push_back({object.ptr(), InstanceDict{dict.ptr()}});
  return dict;
}

void Guards::add_probe(nb::handle object, nb::callable read) {
  nb::object expected = HeldObject(read)(object);
  guards_.push_back({object.ptr(), Probe{std::move(read), std::move(expected)}});
  probes_.push_back(guards_.size() - 1);
}

int64_t Guards::failure() const {
  for (const Guard& guard : guards_) {
    if (!std::visit([&](const auto& test) { return test.holds(guard.owner); }, guard.test)) {
      return &guard - guards_.data();
    }
  }
  if (probes_.empty()) return -1;
  // Probes run Python code, during which another thread may free a guarded object.
  std::vector<HeldObject> owners;
  owners.reserve(probes_.size());
  for (const size_t position : probes_) owners.emplace_back(guards_[position].owner);
  for (size_t i = 0; i < owners.size(); ++i) {
    const auto& [read, expected] = std::get<Probe>(guards_[probes_[i]].test);
    if (!HeldObject(read)(nb::handle(owners[i].ptr())).equal(expected)) {
      return static_cast<int64_t>(probes_[i]);
    }
  }
  return -1;
}

std::vector<intptr_t> Guards::guarded_among(nb::handle tensors) const {
  std::vector<intptr_t> addresses;
  if (tensors_.empty()) return addresses;
  size_t position = 0;
  for (const nb::handle x : tensors) {
    if (std::ranges::binary_search(tensors_, x.ptr())) {
      addresses.resize(position);
      addresses.push_back(reinterpret_cast<intptr_t>(x.ptr()));
    }
    ++position;
  }
  return addresses;
}

std::vector<const void*> Guards::storages() const {
  std::vector<const void*> found;
  for (const Guard& guard : guards_) {
    if (const auto* layout = std::get_if<TensorLayout>(&guard.test)) {
      found.push_back(layout->storage);
    }
  }
  return found;
}

void bind_guards(nb::module_& module) {
  nb::class_<Guards>(module, "Guards")
      .def(nb::init())
      .def("add_object", &Guards::add_object)
      .def("add_referents", &Guards::add_referents)
      .def("add_items", &Guards::add_items)
      .def("add_entry", &Guards::add_entry)
      .def("add_slot", &Guards::add_slot)
      .def("add_code_and_defaults", &Guards::add_code_and_defaults)
      .def("add_dict", &Guards::add_dict)
      .def("add_probe", &Guards::add_probe)
      .def("size", &Guards::size)
      .def("failure", &Guards::failure)
      .def("guarded_among", &Guards::guarded_among);
  module.def("are_plain_tensors", are_plain_tensors);
}

}  // namespace oarlock::python
