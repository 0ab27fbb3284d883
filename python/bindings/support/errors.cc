#include <cxxabi.h>

#include <stdexcept>

#include "bindings/interop.h"

namespace oarlock::python {
namespace {

PyObject* fatal_error = nullptr;

PyObject* python_type(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalidArgument:
      return PyExc_ValueError;
    case ErrorKind::kInvalidType:
      return PyExc_TypeError;
    case ErrorKind::kAssertion:
      return PyExc_AssertionError;
    case ErrorKind::kOutOfRange:
      return PyExc_IndexError;
    case ErrorKind::kUnimplemented:
      return PyExc_NotImplementedError;
    case ErrorKind::kResourceExhausted:
      return PyExc_MemoryError;
    case ErrorKind::kExternal:
      return PyExc_OSError;
    case ErrorKind::kFatal:
      return fatal_error;
    default:
      return PyExc_RuntimeError;
  }
}

// A message may quote a path or a name that is not UTF-8.
void set_error(PyObject* type, const char* message) { PyErr_Format(type, "%s", message); }

}  // namespace

void raise_in_python() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    set_error(python_type(error.kind()), error.what());
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::length_error&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    set_error(PyExc_RuntimeError, error.what());
  }
}

void bind_errors(nb::module_& module) {
  // A thread's first throw allocates the C++ runtime's exception state, and aborts if memory is
  // out. Allocating it now lets a first MemoryError be raised.
  [[maybe_unused]] void* volatile record = abi::__cxa_get_globals();
  const nb::tuple bases =
      nb::make_tuple(nb::handle(PyExc_SystemError), nb::handle(PyExc_RuntimeError));
  fatal_error = checked(PyErr_NewException("oarlock._C.FatalError", bases.ptr(), nullptr));
  module.attr("FatalError") = nb::handle(fatal_error);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error&) {
      raise_in_python();
    }
  });
}

}  // namespace oarlock::python
