// Sharing the interpreter with C++: its lock, its signals, and objects that C++ holds and calls.
#pragma once

#include "bindings/support/casters.h"

namespace oarlock::python {

// Lets other threads run during long kernels and backward passes, and Ctrl-C end a pass.
void share_interpreter();
// Lets the library name the lines of Python that are running.
void share_stack();

// Whether this thread has the interpreter's lock.
bool holds_lock();
// A reference that may be dropped without the lock, as when a thread or the process ends.
class HeldObject {
 public:
  explicit HeldObject(nb::handle object) : object_(object.inc_ref().ptr()) {}
  HeldObject(const HeldObject& other) : object_(Py_XNewRef(other.object_)) {}
  HeldObject(HeldObject&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  ~HeldObject();

  PyObject* ptr() const { return object_; }

  template <class... Args>
  nb::object operator()(const Args&... args) const {
    return call(nb::make_tuple(args...));
  }

 private:
  nb::object call(const nb::tuple& args) const;

  PyObject* object_;
};

}  // namespace oarlock::python
