// A .pdiparams file: the weights one after another, sorted by their names, which it does not hold.
#pragma once

#include <span>

#include "core/function_ref.h"
#include "io/atomic_file.h"
#include "program/formats/paddle/model.h"

namespace oarlock::program::paddle_format {

// Reads exactly that many of the next bytes.
using ByteReader = FunctionRef<void(void* destination, int64_t count)>;

// The model's weights, from `size` bytes. Each must have the type that the model declares.
std::vector<Tensor> read_weights(const Model& model, ByteReader read, int64_t size);
void write_weights(std::span<const Tensor> weights, AtomicFile& file);

}  // namespace oarlock::program::paddle_format
