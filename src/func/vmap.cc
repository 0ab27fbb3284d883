#include "core/row_block.h"
#include "func/modes/batch_mode.h"
#include "func/results.h"
#include "lazy/context.h"
#include "oarlock/func.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/random/generator.h"

namespace oarlock::func {
namespace {

Batches run_at_once(const TensorsFunction& f, const std::vector<Tensor>& inputs,
                    Randomness randomness) {
  Batches found;
  {
    BatchMode mode(inputs[0].shape(0), randomness);
    std::vector<Tensor> samples;
    samples.reserve(inputs.size());
    for (const Tensor& x : inputs) samples.push_back(mode.stand_in_for(x));
    {
      const ModeScope scope(mode);
      found.outputs = f(samples);
    }
    for (Tensor& y : found.outputs) {
      found.is_batched.push_back(mode.shadows(y));
      y = mode.batch_of(y);
    }
  }
  for (Tensor& y : found.outputs) y = own_result(std::move(y));
  return found;
}

Batches run_in_chunks(const TensorsFunction& f, const std::vector<Tensor>& inputs,
                      const VmapOptions& options) {
  const int64_t size = inputs[0].shape(0);
  Dims lengths(size / options.chunk_size, options.chunk_size);
  if (size % options.chunk_size != 0) lengths.push_back(size % options.chunk_size);
  std::vector<std::vector<Tensor>> chunks(lengths.size());
  for (const Tensor& x : inputs) {
    for (auto chunk = chunks.begin(); const Tensor& piece : split_sections(x, lengths, 0))
      (chunk++)->push_back(piece);
  }
  std::vector<RandomStream> draws;
  std::vector<Batches> parts;
  for (const std::vector<Tensor>& chunk : chunks) {
    std::unique_ptr<DrawSource> source;
    if (options.randomness == Randomness::kSame && parts.empty()) {
      source = std::make_unique<RecordDraws>(draws);
    } else if (options.randomness == Randomness::kSame) {
      source = std::make_unique<ReplayDraws>(draws);
    }
    parts.push_back(run_at_once(f, chunk, options.randomness));
    check(parts.back().outputs.size() == parts[0].outputs.size(), "vmap",
          "the function gave {} outputs for one chunk, and {} for another", parts[0].outputs.size(),
          parts.back().outputs.size());
  }
  if (!draws.empty()) note_effect("the chunks of a vmap shared random numbers");
  Batches whole{.is_batched = parts[0].is_batched};
  for (size_t i = 0; i < whole.is_batched.size(); ++i) {
    std::vector<Tensor> pieces;
    pieces.reserve(parts.size());
    for (const Batches& part : parts) pieces.push_back(part.outputs[i]);
    whole.outputs.push_back(concat(pieces, 0));
  }
  return whole;
}

}  // namespace

Batches vmap(const TensorsFunction& f, const std::vector<Tensor>& inputs,
             const VmapOptions& options) {
  check(!inputs.empty(), "vmap", "no argument is mapped");
  check(options.chunk_size >= 0, "vmap", "chunk_size={} is negative", options.chunk_size);
  for (const Tensor& x : inputs) {
    check_dense(x, "vmap");
    check(x.ndim() > 0, "vmap", "a 0-d tensor has no axis to map");
    check(x.shape(0) == inputs[0].shape(0), "vmap", "the mapped axes have the lengths {} and {}",
          inputs[0].shape(0), x.shape(0));
  }
  const bool is_cut = options.chunk_size > 0 && options.chunk_size < inputs[0].shape(0);
  return is_cut ? run_in_chunks(f, inputs, options) : run_at_once(f, inputs, options.randomness);
}

Function vmap(Function f, const VmapOptions& options) {
  return [f = on_lists(std::move(f)), options](const Tensor& x) {
    return vmap(f, {x}, options).outputs[0];
  };
}

}  // namespace oarlock::func
