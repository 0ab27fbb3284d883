// The Python code that a graph holds.
#pragma once

#include "interpreter.h"
#include "oarlock/autograd/custom_function.h"

namespace oarlock::python {

struct PythonHook {
  HeldObject function;

  Tensor operator()(const Tensor& gradient) const;
  void operator()() const { function(); }
};

// Both callables belong to oarlock/autograd/_py_layer.py.
class PythonFunction : public CustomFunction {
 public:
  PythonFunction(std::string name, nb::handle forward, nb::handle backward);
  ~PythonFunction() override;

  std::string name() const override { return name_; }
  std::vector<Tensor> forward(const std::vector<Tensor>& inputs, ForwardContext& context) override;
  std::vector<Tensor> backward(const BackwardContext& context) override;

  PyObject* held() const { return backward_.ptr(); }

 private:
  std::string name_;
  std::optional<HeldObject> forward_;  // Holds the inputs, so it goes after its call.
  HeldObject backward_;
};

// Shows the garbage collector the hooks and PyLayers that only `x` keeps alive.
int visit_callbacks(const Tensor& x, visitproc visit, void* arg);

}  // namespace oarlock::python
