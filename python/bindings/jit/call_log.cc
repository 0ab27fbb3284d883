// Notes which Python code a thread runs. It is a profile function that passes each event on to the
// one that it replaced, which Python's sys.setprofile cannot do for cProfile.
#include <nanobind/stl/string_view.h>

#include <set>

#include "bindings/jit/guards.h"
#include "bindings/support/interpreter.h"

// Python 3.10 declares frames only here.
#include <frameobject.h>

namespace oarlock::python {
namespace {

// The finalizers that the cycle collector happens to run are no part of a call.
thread_local bool is_collecting = false;

class CallLog {
 public:
  CallLog() { set_profile(on_event); }
  CallLog(const CallLog&) = delete;
  CallLog& operator=(const CallLog&) = delete;
  ~CallLog() {
    innermost = outer_;
    if (is_listening()) set_profile(replaced_);
  }

  // An entry is (code, its module's name, callee). The callee is a module-level C function that the
  // code called, or None. The list is empty if another profile function has replaced this one.
  nb::list entries() const { return is_listening() ? entries_ : nb::list(); }

 private:
  static bool is_listening() { return PyThreadState_Get()->c_profilefunc == on_event; }

  static void set_profile(Py_tracefunc function) {
    const nb::object argument = nb::borrow(PyThreadState_Get()->c_profileobj);
    PyEval_SetProfile(function, argument.ptr());
  }

  static int on_event(PyObject* argument, PyFrameObject* frame, int event, PyObject* detail) {
    const bool calls_function = event == PyTrace_C_CALL && PyCFunction_Check(detail) &&
                                PyCFunction_GET_SELF(detail) != nullptr &&
                                PyModule_Check(PyCFunction_GET_SELF(detail));
    const auto pass_on = [&] {
      for (CallLog* log = innermost; log != nullptr; log = log->outer_) {
        if (event == PyTrace_CALL && !is_collecting) log->note(frame, Py_None);
        if (calls_function && !is_collecting) log->note(frame, detail);
        if (log->replaced_ == nullptr) break;
        if (log->replaced_ != on_event) return log->replaced_(argument, frame, event, detail);
      }
      return 0;
    };
    return guarded<int>(pass_on, -1);
  }

  void note(PyFrameObject* frame, PyObject* callee) {
    const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
    if (!seen_.emplace(code.ptr(), callee).second) return;
    const nb::object globals = nb::handle(reinterpret_cast<PyObject*>(frame)).attr("f_globals");
    PyObject* module = PyDict_GetItemString(globals.ptr(), "__name__");
    const bool is_named = module != nullptr && PyUnicode_CheckExact(module);
    entries_.append(
        nb::make_tuple(code, is_named ? nb::borrow(module) : nb::str(""), nb::handle(callee)));
  }

  static inline thread_local CallLog* innermost = nullptr;

  CallLog* outer_ = std::exchange(innermost, this);
  Py_tracefunc replaced_ = PyThreadState_Get()->c_profilefunc;
  std::set<std::pair<PyObject*, PyObject*>> seen_;  // The entries keep these alive.
  nb::list entries_;
};

}  // namespace

void bind_call_log(nb::module_& module) {
  // For gc.callbacks.
  module.def("note_collection",
             [](std::string_view phase, nb::handle /*info*/) { is_collecting = phase == "start"; });
  // Returns the result of `function`, and the log.
  module.def("call_and_log", [](nb::handle function) {
    const CallLog log;
    const nb::object result = HeldObject(function)();
    return nb::make_tuple(result, log.entries());
  });
}

}  // namespace oarlock::python
