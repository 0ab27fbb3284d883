// Paddle's exported programs: a .json or .pdmodel file, and a .pdiparams file.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "program/formats/load.h"

namespace oarlock::program::paddle_format {

// Without a path for the weights, the program must have none.
Contents read_files(const std::string& program, const std::string& weights, Purpose purpose);
Contents read_bytes(std::string_view program, std::string_view weights, Purpose purpose);
Summary summarize(const std::string& program);
// Under PIR's names.
std::vector<std::string> supported_ops();

// `text` is PIR's JSON, and the weights are in the order of their names there.
void write_files(const std::string& prefix, std::string_view text, std::span<const Tensor> weights);

}  // namespace oarlock::program::paddle_format
