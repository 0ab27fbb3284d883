// The protobuf in which Paddle 2 exports programs.
#pragma once

#include <string_view>

#include "program/formats/paddle/model.h"

namespace oarlock::program::paddle_format {

Model read_pdmodel(std::string_view bytes);

}  // namespace oarlock::program::paddle_format
