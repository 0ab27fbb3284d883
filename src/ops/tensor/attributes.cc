// A tensor's rank, shape and emptiness, as tensors.
#include "graph/node.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/elementwise/copy.h"
#include "ops/common.h"

namespace oarlock {
namespace {

// The copy is an op, which a static function can repeat without running its code.
Tensor shape_as_tensor(const Tensor& x) {
  return clone(from_host(x.shape().data(), {x.ndim()}, kInt64));
}

const Exports kAttributeExports{
    "tensor.attribute",
    {
        {"rank", +[](const Tensor& x) { return full({}, x.ndim(), kInt32); }, "input",
         kFunction | kMethod, "The number of axes, as a 0-d int32 tensor."},
        {"shape", &shape_as_tensor, "input", kFunction, "The shape, as an int64 vector."},
    },
};

const Exports kLogicExports{
    "tensor.logic",
    {
        {"is_empty", +[](const Tensor& x) { return full({}, x.numel() == 0, kBool); },
         "x|input, name=None", kFunction | kMethod, "Whether x has no elements, as a 0-d tensor."},
    },
};

}  // namespace

}  // namespace oarlock
