// A .pdiparams file for a program with four weights of free sizes is read, or is an Error.
#include "program/formats/paddle/pdiparams.h"

#include "oarlock/error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace oarlock;
  namespace format = program::paddle_format;
  format::Model model;
  for (const DType dtype : {kFloat32, kBool, kInt64, kComplex128}) {
    model.weights.push_back({"w", static_cast<int>(model.variables.size())});
    model.variables.push_back({{.dtype = dtype, .shape = {-1, -1}}});
  }
  std::string_view rest(reinterpret_cast<const char*>(data), size);
  const auto read = [&](void* destination, int64_t count) {
    if (count > std::ssize(rest)) __builtin_trap();
    rest.remove_prefix(rest.copy(static_cast<char*>(destination), count));
  };
  try {
    for (const Tensor& weight : format::read_weights(model, read, std::ssize(rest))) weight.sum();
  } catch (const Error&) {
  }
  return 0;
}
