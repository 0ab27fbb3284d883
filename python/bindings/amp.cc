// Mixed precision, for oarlock/amp.
#include "oarlock/amp.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "autograd/accumulate.h"
#include "bindings/support/casters.h"
#include "ops/autocast/cast_policy.h"
#include "transforms/autocast.h"

namespace oarlock::python {
namespace {

using amp::GradScaler;
using Names = std::vector<std::string>;
using Parameters = std::vector<Tensor>;

void bind_autocast(nb::module_& module) {
  constexpr auto kShared = nb::rv_policy::reference;
  nb::class_<CastPolicy>(module, "CastPolicy").def_prop_ro("dtype", [](const CastPolicy& policy) {
    return std::string(dtype_name(policy.dtype()));
  });
  module.def(
      "cast_policy",
      [](int level, DType dtype, Names white, Names black, bool use_promote) {
        return CastPolicy::of({static_cast<amp::Level>(level), dtype, std::move(white),
                               std::move(black), use_promote});
      },
      kShared,
      nb::sig("def cast_policy(level: int, dtype: DTypeLike, white: Sequence[str], "
              "black: Sequence[str], use_promote: builtins.bool, /) -> CastPolicy | None"));
  module.def("current_cast_policy", current_cast_policy, kShared,
             nb::sig("def current_cast_policy() -> CastPolicy | None"));
  module.def(
      "exchange_cast_policy", exchange_cast_policy, nb::arg().none(), kShared,
      nb::sig("def exchange_cast_policy(policy: CastPolicy | None, /) -> CastPolicy | None"));
  module.def("keep_gradient_wide", keep_gradient_wide);
}

void bind_scaler(nb::module_& module) {
  nb::class_<GradScaler>(module, "GradScaler")
      .def(nb::init<>())
      .def("scale", &GradScaler::scale)
      .def("unscale",
           [](GradScaler& self, nb::handle optimizer, const Parameters& parameters) {
             self.unscale(optimizer.ptr(), parameters);
           })
      .def("allow_step",
           [](GradScaler& self, nb::handle optimizer, const Parameters& parameters) {
             return self.allow_step(optimizer.ptr(), parameters);
           })
      .def("has_unscaled", [](GradScaler& self,
                              nb::handle optimizer) { return self.has_unscaled(optimizer.ptr()); })
      .def("end_step", &GradScaler::end_step)
      .def("live_scale", [](const GradScaler& self) { return self.live_scale(); })
      .def("update", &GradScaler::update)
      .def("set_options",
           [](GradScaler& self, double incr_ratio, double decr_ratio, int64_t incr_every,
              int64_t decr_every, bool is_dynamic) {
             self.set_options({self.options().init_loss_scaling, incr_ratio, decr_ratio, incr_every,
                               decr_every, is_dynamic});
           })
      .def("state",
           [](const GradScaler& self) {
             const GradScaler::State state = self.state();
             return std::tuple(state.scale, state.incr_count, state.decr_count);
           })
      .def("set_state", [](GradScaler& self, double scale, int64_t incr_count, int64_t decr_count) {
        self.set_state({scale, incr_count, decr_count});
      });
}

}  // namespace

void bind_amp(nb::module_& module) {
  bind_autocast(module);
  bind_scaler(module);
}

}  // namespace oarlock::python
