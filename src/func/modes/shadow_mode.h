// What forward mode and vmap share. Each keeps *shadows* beside some tensors: their tangents, or
// the whole batch for which they stand. A shadow is an ordinary tensor to the modes below, so these
// modes nest, and backward differentiates through them.
//
// Shadows belong to memory, not to handles. So views, aliases and saved values have them too, and
// a write through any of those changes them for all.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "dispatch/mode.h"
#include "ops/shape/view_layout.h"

namespace oarlock {

class ShadowMode : public Mode {
 public:
  void run(OpCall& call, CallKind kind) final;
  std::optional<int64_t> key() const final { return std::nullopt; }
  bool shadows(const Tensor& x) const override;

 protected:
  ShadowMode(const char* name, bool differentiates);
  ~ShadowMode();

  // A call that has no destination, and is no view.
  virtual void transform(OpCall& call) = 0;
  // The shadows of a view op's results, given one of its operand. Empty leaves them to be looked
  // up.
  virtual Tensors view(const OpCall& call, const Tensor& shadow) const = 0;
  // A copy of `call.in(0)` to `call.out()`.
  virtual void write(OpCall& call) = 0;
  // A layout among tensors, as one among their shadows.
  virtual ViewLayout among_shadows(const ViewLayout& layout, DType /*base*/) const {
    return layout;
  }

  // Empty if there are none. Single ones may be undefined.
  Tensors shadows_of(const Tensor& x);
  // For a tensor whose memory has no other elements. With a `refusal`, it cannot be written to.
  void set_shadows(const Tensor& x, Tensors shadows, const char* refusal = nullptr);
  // The tensor that was given to set_shadows(), or else one that has all the memory of `x`.
  Tensor root_of(const Tensor& x) const;
  // `shadow` of `root`, after `value` has been written to the elements of `part`.
  Tensor overwritten(const Tensor& root, const Tensor& shadow, const Tensor& part,
                     const Tensor& value) const;
  bool shadows_any(Inputs inputs) const;
  // Runs the call below this mode.
  void run_plainly(OpCall& call) const;

  const char* name_;

 private:
  struct Entry {
    Tensor root;
    Tensors shadows;
    const char* refusal = nullptr;
    std::map<std::vector<int64_t>, Tensors> views = {};  // By geometry.
  };

  void run_view(OpCall& call);
  void run_into(OpCall& call);
  void forget_unused();

  std::unordered_map<const Storage*, Entry> entries_;
  size_t next_sweep_ = 0;
};

// A copy that has no gradient, and of which forward mode keeps no tangent.
extern const OpDef kDetach;
inline constexpr const char* kDetachedRefusal =
    "here detach() gave a copy, so the tensor that it came from would miss a write; clone it first";

// Applies an op of any kind. A view op works on a copy if the strides of its operand rule it out.
Tensors apply_any(const OpDef& op, const Tensors& operands, Attrs attrs);

// Whether the two show the same elements of their storages.
bool have_one_geometry(const Tensor& a, const Tensor& b);
// Whether the two have one dtype, or one has that of the other's complex parts.
bool have_one_number_format(const Tensor& a, const Tensor& b);

}  // namespace oarlock
