#include "bindings/support/interpreter.h"

#include <unistd.h>

#include "core/upcalls.h"

namespace oarlock::python {
namespace {

// An exiting interpreter ends a daemon thread by unwinding it when it asks for the lock, which
// would abort the process at the first noexcept frame. Such a thread sleeps instead.
template <class Body>
void sleep_if_unwound(const Body& body) {
  struct Guard {
    bool returned = false;
    ~Guard() {
      while (!returned) pause();  // NOLINT(bugprone-infinite-loop)
    }
  } guard;
  body();
  guard.returned = true;
}

void* release_lock() {
  if (!holds_lock()) return nullptr;
  return PyEval_SaveThread();
}

void reacquire_lock(void* state) {
  if (state == nullptr) return;
  sleep_if_unwound([&] { PyEval_RestoreThread(static_cast<PyThreadState*>(state)); });
}

void check_signals() {
  constexpr uint32_t kChecksPerYield = 256;  // About the interpreter's own switching interval.
  static uint32_t checks = 0;
  if (!holds_lock()) return;
  if (++checks % kChecksPerYield == 0) reacquire_lock(release_lock());
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

int drop_reference(void* object) {
  Py_DECREF(static_cast<PyObject*>(object));
  return 0;
}

}  // namespace

// PyGILState_Check always says yes once the process has made a subinterpreter. Before Python 3.12
// the current state is that of whichever thread has the lock, so it must be compared.
bool holds_lock() {
  if (Py_IsInitialized() == 0) return false;
#if PY_VERSION_HEX >= 0x030D0000
  const PyThreadState* current = PyThreadState_GetUnchecked();
#else
  const PyThreadState* current = _PyThreadState_UncheckedGet();
#endif
  return current != nullptr && current == PyGILState_GetThisThreadState();
}

void share_interpreter() {
  interpreter.release_lock = release_lock;
  interpreter.acquire_lock = reacquire_lock;
  interpreter.check_interrupt = check_signals;
}

HeldObject::~HeldObject() {
  if (object_ == nullptr || Py_IsInitialized() == 0) return;
  if (holds_lock()) {
    sleep_if_unwound([&] { drop_reference(object_); });
  } else {
    Py_AddPendingCall(drop_reference, object_);
  }
}

nb::object HeldObject::call(const nb::tuple& args) const {
  PyObject* result = nullptr;
  sleep_if_unwound([&] { result = PyObject_CallObject(object_, args.ptr()); });
  return nb::steal(checked(result));
}

}  // namespace oarlock::python
