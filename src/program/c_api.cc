#include "oarlock/c_api.h"

#include <algorithm>

#include "core/arena.h"
#include "core/device.h"
#include "core/shape.h"
#include "oarlock/ops/creation/from_host.h"
#include "program/formats/load.h"
#include "program/formats/paddle/file.h"
#include "program/frozen.h"

// NOLINTNEXTLINE(readability-identifier-naming): C names it.
struct oarlock_program {
  oarlock::program::FrozenProgram frozen;
};

namespace oarlock::program {
namespace {

static_assert(OARLOCK_MAX_RANK == kMaxRank && OARLOCK_COMPLEX128 + 1 == kDTypeCount &&
              OARLOCK_FLOAT32 == static_cast<int>(kFloat32));

thread_local std::string last_error;

oarlock_status report(oarlock_status status, std::string_view message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error.clear();
  }
  return status;
}

oarlock_status status_of(ErrorKind kind) {
  if (kind == ErrorKind::kUnimplemented) return OARLOCK_UNSUPPORTED;
  if (kind == ErrorKind::kExternal) return OARLOCK_IO_ERROR;
  if (kind == ErrorKind::kResourceExhausted) return OARLOCK_OUT_OF_MEMORY;
  return kind == ErrorKind::kFatal ? OARLOCK_FAILED : OARLOCK_INVALID;
}

template <class Body>
oarlock_status guarded(const Body& body) noexcept try {
  return body();
} catch (const Error& error) {
  return report(status_of(error.kind()), error.what());
} catch (const std::bad_alloc&) {
  return report(OARLOCK_OUT_OF_MEMORY, "out of memory");
} catch (const std::exception& error) {
  return report(OARLOCK_FAILED, error.what());
}

void check_given(const void* pointer, const char* name, size_t count = 1) {
  check(pointer != nullptr || count == 0, {}, "'{}' is NULL", name);
}

template <class Read>
oarlock_status load_into(oarlock_program** program, const Read& read) {
  return guarded([&] {
    check_given(static_cast<void*>(program), "program");
    *program = nullptr;
    *program = new oarlock_program{FrozenProgram(read(), {})};
    return OARLOCK_OK;
  });
}

void describe(oarlock_buffer& buffer, DType dtype, const Shape& shape) {
  buffer.dtype = static_cast<int32_t>(dtype);
  buffer.rank = shape.size();
  std::ranges::copy(shape, buffer.shape);
}

Tensor tensor_of(const oarlock_buffer& buffer, const std::string& name) {
  check(buffer.dtype >= 0 && buffer.dtype < kDTypeCount && buffer.rank >= 0 &&
            buffer.rank <= kMaxRank,
        {}, "the input '{}' has no valid dtype or rank", name);
  const auto dtype = static_cast<DType>(buffer.dtype);
  Shape shape;
  for (const int64_t size : std::span(buffer.shape, buffer.rank)) shape.push_back(size);
  const auto bytes =
      static_cast<size_t>(checked_multiply(checked_numel(shape, name), item_size(dtype)));
  check(bytes <= buffer.capacity, {}, "the input '{}' of shape {} needs {} bytes, and has {}", name,
        shape, bytes, buffer.capacity);
  check_given(buffer.data, "data", bytes);
  // Any byte but 0 is true in C.
  return from_host(buffer.data, shape, dtype == kBool ? kUInt8 : dtype).astype(dtype);
}

oarlock_status deliver(const std::vector<Tensor>& results, std::span<oarlock_buffer> outputs) {
  for (size_t i = 0; i < results.size(); ++i) {
    describe(outputs[i], results[i].dtype(), results[i].shape());
    outputs[i].size = results[i].numel() * item_size(results[i].dtype());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (outputs[i].size > outputs[i].capacity) {
      return report(OARLOCK_TOO_SMALL, fmt::format("output {} needs {} bytes, and has {}", i,
                                                   outputs[i].size, outputs[i].capacity));
    }
    check_given(outputs[i].data, "data", outputs[i].size);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (outputs[i].size > 0) results[i].copy_to_host(outputs[i].data, results[i].dtype());
  }
  return OARLOCK_OK;
}

}  // namespace
}  // namespace oarlock::program

using namespace oarlock;           // NOLINT(google-build-using-namespace)
using namespace oarlock::program;  // NOLINT(google-build-using-namespace)

const char* oarlock_last_error() { return last_error.c_str(); }

oarlock_status oarlock_load(const char* path, oarlock_program** program) {
  return load_into(program, [&] {
    check_given(path, "path");
    return load(path, Purpose::kInference);
  });
}

oarlock_status oarlock_load_from_memory(const void* model, size_t model_size, const void* weights,
                                        size_t weights_size, oarlock_program** program) {
  return load_into(program, [&] {
    check_given(model, "model");
    check_given(weights, "weights", weights_size);
    return paddle_format::read_bytes({static_cast<const char*>(model), model_size},
                                     {static_cast<const char*>(weights), weights_size},
                                     Purpose::kInference);
  });
}

void oarlock_free(oarlock_program* program) { delete program; }

size_t oarlock_input_count(const oarlock_program* program) {
  return program == nullptr ? 0 : program->frozen.inputs().size();
}

size_t oarlock_output_count(const oarlock_program* program) {
  return program == nullptr ? 0 : program->frozen.output_names().size();
}

const char* oarlock_input_name(const oarlock_program* program, size_t index) {
  return index < oarlock_input_count(program) ? program->frozen.inputs()[index].name.c_str()
                                              : nullptr;
}

const char* oarlock_output_name(const oarlock_program* program, size_t index) {
  return index < oarlock_output_count(program) ? program->frozen.output_names()[index].c_str()
                                               : nullptr;
}

oarlock_status oarlock_describe_input(const oarlock_program* program, size_t index,
                                      oarlock_buffer* input) {
  return guarded([&] {
    check_given(input, "input");
    check(index < oarlock_input_count(program), {}, "there is no input {}", index);
    const Input& wanted = program->frozen.inputs()[index];
    describe(*input, wanted.dtype, wanted.shape);
    return OARLOCK_OK;
  });
}

oarlock_status oarlock_run(const oarlock_program* program, const oarlock_buffer* inputs,
                           size_t input_count, oarlock_buffer* outputs, size_t output_count,
                           int threads) {
  return guarded([&] {
    check_given(program, "program");
    check(input_count == oarlock_input_count(program) &&
              output_count == oarlock_output_count(program),
          {}, "the program has {} inputs and {} outputs, not {} and {}",
          oarlock_input_count(program), oarlock_output_count(program), input_count, output_count);
    check_given(inputs, "inputs", input_count);
    check_given(outputs, "outputs", output_count);
    check(threads >= 0, {}, "threads={} is negative", threads);
    const PlaceScope on_host{Place()};
    const ArenaScope arena;
    std::vector<Tensor> given;
    given.reserve(input_count);
    for (size_t i = 0; i < input_count; ++i) {
      given.push_back(tensor_of(inputs[i], program->frozen.inputs()[i].name));
    }
    return deliver(program->frozen.run(std::move(given), threads), {outputs, output_count});
  });
}
