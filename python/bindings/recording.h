// While jit.save records a function, whatever that does with a tensor is handed to the recorder, a
// Python object: see oarlock/jit/_save_recorder.py. This costs other code one branch.
#pragma once

#include "interop.h"

namespace oarlock::python {

extern int recording_threads;  // Changes only under the interpreter's lock.
bool this_thread_records();

inline bool is_recording() {
  if (recording_threads == 0) [[likely]] {
    return false;
  }
  return this_thread_records();
}

// Gives this thread a recorder, or with null none, for as long as it lives.
class RecorderScope {
 public:
  explicit RecorderScope(PyObject* object);
  RecorderScope(const RecorderScope&) = delete;
  RecorderScope& operator=(const RecorderScope&) = delete;
  ~RecorderScope();

 private:
  PyObject* outer_;
};

// Calls a method of the recorder, which is off meanwhile. Returns a new reference.
PyObject* call_recorder(const char* method, const nb::tuple& args);

template <class... Args>
[[gnu::cold, gnu::noinline]] PyObject* record(const char* method, Args... args) {
  [[maybe_unused]] const auto object = []<class T>(T arg) {
    if constexpr (std::is_same_v<T, PyObject*>) {
      return nb::handle(arg);
    } else {
      return arg;
    }
  };
  return call_recorder(method, nb::make_tuple(object(std::move(args))...));
}

// `deed` completes "this line ...".
inline void refuse_if_recording(const char* deed) {
  if (is_recording()) Py_DECREF(record("refuse", deed));
}

// For a tensor that is about to reach a native function which the recorder cannot follow. The
// recorder keeps the refusal, and jit.save raises it.
void note_unrecorded_use() noexcept;

}  // namespace oarlock::python
