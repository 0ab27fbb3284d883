// How a row-sparse tensor is kept. Its storage owns a RowBlock and has no elements of its own, so
// aliases share the block and the version as they share any other memory.
#pragma once

#include <string_view>

#include "core/tensor_impl.h"

namespace oarlock {

struct RowBlock {
  Tensor rows;          // An int64 vector. It is never written to, so blocks share it.
  Tensor values;        // Contiguous, with one row for each index.
  bool merged = false;  // The indices are known to ascend without repeats.
};

Tensor make_row_sparse(RowBlock block, int64_t height);
// The block of `x`. A dense tensor is an error that names `op`.
const RowBlock& row_block(const Tensor& x, std::string_view op = {});

[[noreturn]] void refuse_row_sparse(std::string_view op);
inline void check_dense(const Tensor& x, std::string_view op) {
  if (x.is_selected_rows()) [[unlikely]] {
    refuse_row_sparse(op);
  }
}

}  // namespace oarlock
