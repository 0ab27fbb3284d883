// What PIR calls the ops of Paddle 2, their inputs and their attributes.
#pragma once

#include <string_view>

namespace oarlock::program::paddle_format {

// Each list is separated by spaces.
struct OldOp {
  std::string_view name;
  std::string_view new_name = {};  // Empty if it is the same.
  // "Old=new". A name that is not listed is the same in lower case. A star after the old name marks
  // a list of tensors. Of several inputs with one new name, the last that is given counts, and an
  // input takes the place of the attribute of its name.
  std::string_view renamed = {};
  std::string_view outputs = "Out";  // In PIR's order, with a star for a list, and "-" for none.
};

// An op without a row keeps its names.
OldOp find_old_op(std::string_view name);

}  // namespace oarlock::program::paddle_format
