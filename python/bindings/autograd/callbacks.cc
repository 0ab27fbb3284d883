#include "bindings/autograd/callbacks.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace oarlock::python {
namespace {

using Tensors = std::vector<Tensor>;

// A Function that calls `body(object, arguments...)`, and whose object the collector can find.
template <class Function, class Body>
Function holding(nb::handle object, Body body) {
  return with_state<Function>(std::make_shared<Callback>(object),
                              [body](const Callback& callback, const auto&... args) {
                                return body(callback.object(), args...);
                              });
}

class PythonFunction : public CustomFunction, public ReferenceOwner {
 public:
  PythonFunction(std::string name, nb::handle forward, nb::handle rule)
      : name_(std::move(name)), forward_(forward), rule_(std::make_shared<Callback>(rule)) {}

  std::string name() const override { return name_; }

  Tensors forward(const Tensors& /*inputs*/, ForwardContext& context) override {
    Tensors outputs;
    std::tie(outputs, context.saved, context.non_differentiable, context.not_inplace,
             context.materialize_grads, context.cast_grads) =
        nb::cast<std::tuple<Tensors, Tensors, Tensors, Tensors, bool, bool>>(forward_.value()());
    forward_.reset();
    return outputs;
  }

  Tensors backward(const BackwardContext& context) override {
    return with_gaps(nb::cast<OptionalTensors>(rule()(context.grads, context.saved)));
  }

  bool may_keep_numbers(const BackwardContext& context) const override {
    const HeldObject method(nb::getattr(rule().ptr(), "may_keep_numbers"));
    return nb::cast<bool>(method(context.saved));
  }

  void visit_references(ReferenceVisitor& visitor) const override { visitor.visit(rule_); }

 private:
  const HeldObject& rule() const { return static_cast<const Callback&>(*rule_).object(); }

  std::string name_;
  std::optional<HeldObject> forward_;  // Holds the inputs, so it is reset after its call.
  std::shared_ptr<ReferenceOwner> rule_;
};

Tensor call_hook(const HeldObject& hook, const Tensor& gradient) {
  const nb::object result = hook(gradient);
  if (result.is_none()) return {};
  check_type(is_tensor(result.ptr()), "register_hook", "a hook returns a Tensor or None, not {}",
             Py_TYPE(result.ptr())->tp_name);
  return unwrap(result.ptr());
}

// `pair` is the unpack hook and its argument.
Tensor call_unpack(const HeldObject& pair) {
  const HeldObject unpack(PyTuple_GET_ITEM(pair.ptr(), 0));
  const nb::object value = unpack(nb::handle(PyTuple_GET_ITEM(pair.ptr(), 1)));
  check_type(is_tensor(value.ptr()), {}, "the unpack hook must return a Tensor, not {}",
             Py_TYPE(value.ptr())->tp_name);
  return unwrap(value.ptr());
}

}  // namespace

GradientHook gradient_hook(nb::handle hook) { return holding<GradientHook>(hook, call_hook); }

std::function<void()> plain_hook(nb::handle hook) {
  return holding<std::function<void()>>(hook, [](const HeldObject& held) { held(); });
}

PackTensor python_packer(nb::handle pack, nb::handle unpack) {
  return [pack = HeldObject(pack), unpack = HeldObject(unpack)](const Tensor& x) {
    return holding<UnpackTensor>(nb::make_tuple(nb::handle(unpack.ptr()), pack(x)), call_unpack);
  };
}

RecomputedFunction recomputed_function(nb::handle function) {
  return holding<RecomputedFunction>(function, [](const HeldObject& held, const Tensors& inputs) {
    held(inputs);
    return Tensors();
  });
}

std::unique_ptr<CustomFunction> python_function(std::string name, nb::handle forward,
                                                nb::handle rule) {
  return std::make_unique<PythonFunction>(std::move(name), forward, rule);
}

}  // namespace oarlock::python
