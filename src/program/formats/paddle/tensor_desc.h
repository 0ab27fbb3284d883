// How Paddle's protobuf messages describe a tensor, in .pdmodel and .pdiparams files alike.
#pragma once

#include <string>
#include <string_view>

#include "program/formats/paddle/model.h"

namespace oarlock::program::paddle_format {

std::optional<DType> dtype_of_code(int64_t code);

// Raises protozero::exception if the message is cut.
Type read_tensor_desc(std::string_view message);
std::string write_tensor_desc(DType dtype, const Shape& shape);

}  // namespace oarlock::program::paddle_format
