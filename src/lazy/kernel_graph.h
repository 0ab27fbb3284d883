// The IR of the compiler in src/jit: a list of kernel calls with fixed shapes, which read and write
// (buffer, geometry) pairs. Views and autograd leave no instruction of their own, so a backward
// pass is listed like any other code. Saved programs have another IR, with free shapes
// (src/program).
#pragma once

#include <string>
#include <vector>

#include "op/op.h"
#include "op/registry.h"

namespace oarlock {

struct Value {
  static constexpr int kAbsent = INT32_MIN;

  int buffer = kAbsent;
  DType dtype = kFloat32;
  Geometry geometry;  // The offset counts from the start of the buffer.

  bool defined() const { return buffer != kAbsent; }
  int64_t numel() const { return product(geometry.shape, 0, geometry.shape.size()); }
  bool is_contiguous() const {
    return same_strides(geometry.shape, geometry.strides, contiguous_strides(geometry.shape));
  }
  // Whether both name the same elements in the same order, if their buffers begin at one address.
  bool lies_like(const Value& other) const {
    return dtype == other.dtype && geometry.offset == other.geometry.offset &&
           geometry.shape == other.geometry.shape &&
           same_strides(geometry.shape, geometry.strides, other.geometry.strides);
  }
  bool operator==(const Value& other) const { return buffer == other.buffer && lies_like(other); }
};

// A tensor with no memory yet. Undefined for an absent value.
Tensor make_meta(const Value& value);

struct Instruction {
  const OpDef* op = nullptr;
  Dims attrs;
  DType dtype = kFloat32;  // The kernel key.
  Place place;
  bool overwrites = false;  // Its output is an operand's, or a part of one: no new buffer.
  bool may_fail = false;    // Its kernel refuses some values.
  OriginId origin = 0;      // Known under the profiler.
  std::vector<Value> inputs;
  std::vector<Value> outputs;

  bool is(const OpHandle& handle) const { return handle.is(*op); }

  // Calls visit(value, is_output).
  template <class Visit>
  void for_each_use(const Visit& visit) const {
    for (const std::vector<Value>* values : {&inputs, &outputs}) {
      for (const Value& value : *values) {
        if (value.defined()) visit(value, values == &outputs);
      }
    }
  }

  template <class Visit>
  void for_each_write(const Visit& visit) const {
    for (int i = 0; i < static_cast<int>(inputs.size()) && i < kFirstOutputBit; ++i) {
      if (has_axis(op->writes, i) && inputs[i].defined()) visit(inputs[i]);
    }
    for (const Value& value : outputs) {
      if (value.defined()) visit(value);
    }
  }
};

struct Buffer {
  enum class Kind : uint8_t { kInput, kConstant, kTemporary, kResult };

  Kind kind = Kind::kTemporary;
  Place place;
  int port = -1;            // Which input or result.
  int64_t bytes = 0;        // Of a temporary or result.
  int64_t byte_offset = 0;  // Where a constant begins in its storage.
  Ref<Storage> constant;    // Nobody writes to it.
};

struct KernelGraph {
  std::vector<Buffer> buffers;
  std::vector<Instruction> instructions;

  // Indexed by buffer. A write counts as a use.
  std::vector<int> write_counts() const;
  std::vector<int> use_counts() const;
  // As in "t3:float32[8, 4] = add(in0[8, 4], t2[4])".
  std::string describe(const Instruction& instruction) const;
};

// The memory of one input buffer. Offsets in the graph count from `byte_offset`, so that batches
// which are slices of one tensor share a compiled segment.
struct Binding {
  Ref<Storage> storage;
  int64_t byte_offset = 0;  // In bytes.
};

}  // namespace oarlock
