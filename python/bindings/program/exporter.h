// While jit.save traces a function, the bindings send its every use of a tensor to the exporter, a
// Python object (oarlock/jit/_export/exporter.py). This costs other code one branch.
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

// Sets this thread's exporter for a scope. Null switches tracing off.
class ExporterScope {
 public:
  explicit ExporterScope(PyObject* object);
  ExporterScope(const ExporterScope&) = delete;
  ExporterScope& operator=(const ExporterScope&) = delete;
  ~ExporterScope();

 private:
  PyObject* outer_;
};

// Calls a method of the exporter, with tracing off. Returns a new reference.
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

// `action` completes "this line ...".
inline void refuse_if_exporting(const char* action) {
  if (is_exporting()) Py_DECREF(call_exporter("refuse", action));
}

// For a tensor that reaches a native function which has no schema. A type caster cannot raise, so
// the exporter keeps the refusal, and jit.save raises it.
void note_unexportable_use() noexcept;

}  // namespace oarlock::python
