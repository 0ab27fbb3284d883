#include "core/row_block.h"

#include <memory>

#include "core/check.h"

namespace oarlock {

Tensor make_row_sparse(RowBlock block, int64_t height) {
  Shape shape = block.values.shape();
  shape[0] = height;
  Tensor result = make_meta(shape, block.values.dtype());
  TensorImpl& impl = result.impl();
  impl.place = block.values.place();
  impl.row_sparse = true;
  auto owner = std::make_unique<RowBlock>(std::move(block));
  impl.storage = foreign_storage(
      nullptr, 0, [](void* held) { delete static_cast<RowBlock*>(held); }, owner.get());
  static_cast<void>(owner.release());  // NOLINT(bugprone-unused-return-value): the storage has it.
  return result;
}

const RowBlock& row_block(const Tensor& x, std::string_view op) {
  check_type(x.is_selected_rows(), op, "this tensor of shape {} is dense, not row-sparse",
             x.shape());
  return *static_cast<const RowBlock*>(x.impl().storage->foreign_context);
}

void refuse_row_sparse(std::string_view op) {
  fail(ErrorKind::kUnimplemented, op,
       "a row-sparse tensor (SelectedRows) cannot be used here; convert it with to_dense()");
}

}  // namespace oarlock
