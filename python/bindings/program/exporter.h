// While jit.save records a function, whatever that does with a tensor is handed to the recorder, a
// Python object: see oarlock/jit/_save_recorder.py. This costs other code one branch.
#pragma once

#include "bindings/interop.h"

namespace oarlock::python {

extern int exporting_threads;  // Changes only under the interpreter's lock.
bool this_thread_exports();

inline bool is_exporting() {
  if (exporting_threads == 0) [[likely]] {
    return false;
  }
  return this_thread_exports();
}

// Gives this thread a recorder, or with null none, for as long as it lives.
class ExporterScope {
 public:
  explicit ExporterScope(PyObject* object);
  ExporterScope(const ExporterScope&) = delete;
  ExporterScope& operator=(const ExporterScope&) = delete;
  ~ExporterScope();

 private:
  PyObject* outer_;
};

// Calls a method of the recorder, which is off meanwhile. Returns a new reference.
PyObject* call_exporter_with(const char* method, const nb::tuple& args);

template <class... Args>
[[gnu::cold, gnu::noinline]] PyObject* call_exporter(const char* method, Args... args) {
  [[maybe_unused]] const auto object = []<class T>(T arg) {
    if constexpr (std::is_same_v<T, PyObject*>) {
      return nb::handle(arg);
    } else {
      return arg;
    }
  };
  return call_exporter_with(method, nb::make_tuple(object(std::move(args))...));
}

// `deed` completes "this line ...".
inline void refuse_if_exporting(const char* deed) {
  if (is_exporting()) Py_DECREF(call_exporter("refuse", deed));
}

// For a tensor that is about to reach a native function which the recorder cannot follow. The
// recorder keeps the refusal, and jit.save raises it.
void note_unexportable_use() noexcept;

}  // namespace oarlock::python
