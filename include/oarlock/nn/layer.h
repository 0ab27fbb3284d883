#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "oarlock/state_dict.h"
#include "oarlock/tensor.h"

namespace oarlock::nn {

// A piece of a model. Each part is registered where it is declared:
//
//   struct Net : nn::Layer {
//     nn::Linear& hidden = add("hidden", nn::Linear(2, 32));
//     const Tensor gain = add_parameter("gain", ones({32}));
//
//     Tensor forward(const Tensor& x) override { return relu(hidden(x)) * gain; }
//   };
//
// A layer owns its sublayers, and they stay in place when it is moved. It cannot be copied.
class Layer {
 public:
  Layer();
  Layer(Layer&& other) noexcept;
  virtual ~Layer();

  // Runs forward(). Inside another layer's call, a layer that did not come from add() is refused:
  // it would be silently left out of training and checkpoints. If that is the intent, as for a
  // frozen teacher, call its forward() instead.
  Tensor operator()(const Tensor& x);
  // A layer with other inputs or results leaves this alone, and declares an operator() of its own.
  virtual Tensor forward(const Tensor& x);

  bool training() const { return training_; }
  // These two reach every sublayer.
  void train(bool mode = true);
  void eval() { train(false); }

  // Converts the floating parameters and buffers, and drops their gradients. Make optimizers later.
  void to(DType dtype);

  // This layer's parameters, then its sublayers'. One that is shared appears once.
  std::vector<Tensor> parameters() const;
  // The parameters and buffers themselves, under dotted paths such as "hidden.weight".
  StateDict state_dict() const;
  // Copies values in. Unless every key, shape and dtype matches, it throws and changes nothing.
  void set_state_dict(const StateDict& state);

 protected:
  // Lets the debugging tools and the profiler count the ops that run while it lives for a layer.
  // Make one first in an operator() of your own.
  class Observed {
   public:
    explicit Observed(const Layer& layer);
    Observed(const Observed&) = delete;
    Observed& operator=(const Observed&) = delete;
    ~Observed();

   private:
    struct Scope;
    std::unique_ptr<Scope> scope_;
  };

  template <class L>
  L& add(const std::string& name, L sublayer) {
    static_assert(std::is_base_of_v<Layer, L>, "add() takes a layer; see also add_parameter()");
    return static_cast<L&>(adopt(name, std::make_unique<L>(std::move(sublayer))));
  }
  // Makes `value` a leaf that collects gradients. Passing another layer's parameter shares it.
  Tensor add_parameter(const std::string& name, const Tensor& value);
  // State that is saved but not trained.
  Tensor add_buffer(const std::string& name, const Tensor& value);

 private:
  friend class LiveLayers;

  template <class T>
  using Named = std::vector<std::pair<std::string, T>>;

  Layer& adopt(const std::string& name, std::unique_ptr<Layer> sublayer);
  void check_new_name(const std::string& name) const;
  void collect(const std::string& prefix, bool with_buffers, Named<Tensor>& found) const;

  Named<Tensor> parameters_;
  Named<Tensor> buffers_;
  Named<std::unique_ptr<Layer>> sublayers_;
  bool training_ = true;
  Layer* parent_ = nullptr;
  const std::type_info* type_ = nullptr;  // Known once it has a part.
};

}  // namespace oarlock::nn
