// The registry of all ops. Defining an OpDef (op.h) enters it here.
//
// Static initialisers run in no fixed order, so a kernel or a handle may name an op before its
// definition has run. check_registry() matches them up before the process runs its first kernel.
#pragma once

#include <string_view>
#include <vector>

#include "op/op.h"

namespace oarlock {

// Null if no op has that name.
const OpDef* find_op(std::string_view name);
// In the order of their names.
std::vector<const OpDef*> registered_ops();
// The ops that `name` selects in a custom list of autocast: by their own name, or by an alias.
std::vector<const OpDef*> ops_selected_by(std::string_view name);

// Refers to an op that another file defines, perhaps in a higher layer. Define it at namespace
// scope, with a string literal. An unknown name is an error.
class OpHandle {
 public:
  explicit OpHandle(const char* name);

  const OpDef& operator*() const { return **op_; }
  const OpDef* operator->() const { return *op_; }
  bool is(const OpDef& op) const { return *op_ == &op; }

 private:
  const OpDef* const* op_;
};

// Notes that `user`, such as "a kernel", relies on the op `name`. Both strings must last for ever.
// If there is no such op, that is an error: of check_registry(), or at once if that has passed.
void require_op(const char* name, const char* user);

// Whether apply() runs a kernel for this op.
bool needs_kernel(const OpDef& op);

// Raises an error that lists each unknown op name, and each op that lacks a CPU kernel.
void check_registry();

}  // namespace oarlock
