#include "program/arrays.h"

#include "core/check.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/manipulation.h"
#include "program/call.h"

namespace oarlock::program {
namespace {

using Tensors = std::vector<Tensor>;

Tensors& array_of(const Call& call) {
  const TensorArray* array = call.frame.find_array(call.step.arguments[0]);
  if (array == nullptr) call.refuse(0, "an array of tensors");
  return **array;
}

// `spare` positions past the end are allowed.
size_t position_in(const Tensors& array, int64_t index, int64_t spare) {
  const int64_t length = std::ssize(array);
  if (index < -length || index >= length + spare) {
    fail(ErrorKind::kOutOfRange, {}, "an array of {} tensors has no position {}", length, index);
  }
  return index < 0 ? index + length : index;
}

}  // namespace

void create_array(Call& call) { call.results.emplace_back(std::make_shared<Tensors>()); }

void copy_array(Call& call) {
  call.results.emplace_back(std::make_shared<Tensors>(array_of(call)));
}

void array_length(Call& call) { call.results.emplace_back(Scalar(array_of(call).size())); }

void read_array(Call& call) {
  const Tensors& array = array_of(call);
  call.give(array[position_in(array, call.read<int64_t>(1), 0)]);
}

void write_array(Call& call) {
  Tensors& array = array_of(call);
  const size_t position = position_in(array, call.read<int64_t>(1), 1);
  const Tensor& x = call.read<Tensor>(2);
  (position < array.size() ? array[position] : array.emplace_back()) = x;
}

void join_array(Call& call) {
  const Tensors& array = array_of(call);
  const auto axis = call.read<int64_t>(1);
  const bool stacks = call.read<bool>(2);
  call.give(stacks ? stack(array, axis) : concat(array, axis));
  std::vector<int32_t> lengths;
  for (const Tensor& x : array) lengths.push_back(stacks ? 1 : static_cast<int32_t>(x.shape(axis)));
  call.give(to_tensor(lengths));
}

}  // namespace oarlock::program
