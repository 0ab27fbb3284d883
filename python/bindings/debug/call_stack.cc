// Reads the interpreter's call stack, without the package's own frames.

#include <map>
#include <memory>
#include <tuple>
#include <unordered_map>

#include "bindings/support/interpreter.h"
#include "core/stack.h"
#include "core/upcalls.h"

// Python 3.10 declares the functions on frames only here.
#include <frameobject.h>

namespace oarlock::python {
namespace {

struct Code {
  nb::object object;  // Owned, so that no other object can reuse its address.
  bool is_own;
  std::unordered_map<int, const SourceLine*> lines;
};

// The GIL guards these tables. They are never destroyed, since that would need the GIL.
auto& codes = *new std::unordered_map<const PyObject*, std::shared_ptr<Code>>;
auto& lines = *new std::map<std::tuple<std::string, int, std::string, std::string>, SourceLine>;

std::shared_ptr<Code> code_of(nb::handle frame) {
  constexpr size_t kMostCodes = 4096;
  nb::object object = nb::steal(
      reinterpret_cast<PyObject*>(PyFrame_GetCode(reinterpret_cast<PyFrameObject*>(frame.ptr()))));
  if (const auto found = codes.find(object.ptr()); found != codes.end()) return found->second;
  const std::string module = text_of(nb::str(frame.attr("f_globals").attr("get")("__name__")));
  const bool is_own = module == "oarlock" || module.starts_with("oarlock.");
  if (codes.size() >= kMostCodes) std::exchange(codes, {}).clear();
  return codes[object.ptr()] = std::make_shared<Code>(Code{object, is_own});
}

// linecache also knows the cells of a notebook.
const SourceLine* line_of(nb::handle frame, Code& code) {
  const int number = PyFrame_GetLineNumber(reinterpret_cast<PyFrameObject*>(frame.ptr()));
  if (const auto found = code.lines.find(number); found != code.lines.end()) return found->second;
  const nb::object file = code.object.attr("co_filename");
  const nb::object text =
      HeldObject(nb::module_::import_("linecache").attr("getline"))(file, number);
  const SourceLine line{text_of(file), number, text_of(code.object.attr("co_name")),
                        text_of(text.attr("strip")())};
  return code.lines[number] =
             &lines.try_emplace({line.file, number, line.function, line.text}, line).first->second;
}

bool read_stack(size_t depth, Stack& stack) {
  if (!holds_lock()) return false;
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  while (frame.is_valid()) {
    if (const std::shared_ptr<Code> code = code_of(frame); !code->is_own)
      stack.push_back(line_of(frame, *code));
    if (stack.size() == depth) break;
    frame = nb::steal(reinterpret_cast<PyObject*>(
        PyFrame_GetBack(reinterpret_cast<PyFrameObject*>(frame.ptr()))));
  }
  return true;
}

}  // namespace

void share_stack() { interpreter.read_stack = read_stack; }

}  // namespace oarlock::python
