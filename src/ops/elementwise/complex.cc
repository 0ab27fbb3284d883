// Complex numbers and their parts.
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/shape/reinterpret.h"
#include "ops/elementwise/infer.h"

namespace oarlock {
namespace {

const OpDef kConj{
    .name = "conj",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .linear_in = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, conj(c.g())); },
};

const OpDef kReal{
    .name = "real",
    .kind = OpKind::kElementwise,
    .infer = infer_real_result,
    .linear_in = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, c.g()); },
};

const OpDef kImag{
    .name = "imag",
    .kind = OpKind::kElementwise,
    .infer = infer_real_result,
    .linear_in = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, complex(zeros_like(c.g()), c.g())); },
};

void infer_complex(OpCall& call) {
  call.set_kernel_dtype(promoted_dtype(call.in(0), call.in(1)));
  add_elementwise_output(call, call.dtype == kFloat64 ? kComplex128 : kComplex64);
}
const OpDef kComplex{
    .name = "complex",
    .kind = OpKind::kElementwise,
    .infer = infer_complex,
    .linear_in = {kAllInputs},
    .amp = {AmpClass::kNever},
    .vjp =
        [](Vjp& c) {
          if (c.needs(0)) c.set(0, real(c.g()));
          if (c.needs(1)) c.set(1, imag(c.g()));
        },
};

const Exports kMathExports{
    "tensor.math",
    {
        {"conj", +[](const Tensor& x) { return is_complex(x.dtype()) ? conj(x) : clone(x); },
         kUnaryParameters, kFunction | kMethod, "The complex conjugate."},
    },
};

const Exports kAttributeExports{
    "tensor.attribute",
    {
        {"real",
         +[](const Tensor& x) -> Tensor {
           return is_complex(x.dtype()) ? as_real(x)[{kEllipsis, 0}] : real(x);
         },
         kUnaryParameters, kFunction | kMethod, "A view of the real part."},
        {"imag",
         +[](const Tensor& x) -> Tensor {
           return is_complex(x.dtype()) ? as_real(x)[{kEllipsis, 1}] : imag(x);
         },
         kUnaryParameters, kFunction | kMethod, "A view of the imaginary part."},
    },
};

const Exports kCreationExports{
    "tensor.creation",
    {
        {"complex", &complex, "real, imag, name=None, *, out=None", kFunction, "real + 1j * imag."},
    },
};

}  // namespace

Tensor conj(const Tensor& x) { return is_complex(x.dtype()) ? apply(kConj, {x}) : x; }
Tensor real(const Tensor& x) { return is_complex(x.dtype()) ? apply(kReal, {x}) : x; }
Tensor imag(const Tensor& x) { return is_complex(x.dtype()) ? apply(kImag, {x}) : zeros_like(x); }
Tensor complex(const Tensor& real, const Tensor& imag) { return apply(kComplex, {real, imag}); }

}  // namespace oarlock
