// The JSON in which Paddle 3 exports programs.
#pragma once

#include "program/formats/paddle/model.h"

namespace oarlock::program::paddle_format {

Model read_pir(const Json& root);

}  // namespace oarlock::program::paddle_format
