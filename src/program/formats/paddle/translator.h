// Turns a Model into a program of ours.
#pragma once

#include <set>

#include "program/formats/load.h"
#include "program/formats/paddle/model.h"

namespace oarlock::program::paddle_format {

struct Translation {
  // As docs/programs.md specifies it. Its tensors are the weights, and then these constants.
  std::string text;
  std::vector<Tensor> constants;
  // Ops, each with the reason if only this use of it is. The rest is void unless this is empty.
  std::set<std::string> unsupported;
};

// Weights get the types that the model declares.
Translation translate(const Model& model, Purpose purpose);

}  // namespace oarlock::program::paddle_format
