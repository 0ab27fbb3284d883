// The argument rules that layers apply to their settings before the first call.
#include "ops/nn/arguments.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/functions/python_call.h"
#include "bindings/support/quote.h"

namespace oarlock::python {
namespace {

// Without `axes`, the formats are those of group norm, which takes any rank.
bool check_data_format(std::string_view layer, nb::handle format, std::optional<int> axes) {
  const std::string name = PyUnicode_Check(format.ptr()) ? text_of(format) : quote(format.ptr());
  return is_channels_last(layer, name, axes ? formats_for(*axes) : kGroupNormFormats);
}

std::vector<int64_t> padding_widths(std::string_view layer, nb::handle padding, int axes,
                                    bool channels_last) try {
  LiteralBudget budget("padding");
  const std::optional<Literal> literal = read_literal(padding.ptr(), budget);
  if (!literal) {
    fail(ErrorKind::kInvalidType, {}, "'padding' must be integers or a string, not {}",
         quote(padding.ptr()));
  }
  const Dims widths = resolve_padding({}, read_padding(*literal), axes, channels_last).widths;
  std::vector<int64_t> each(widths.begin(), widths.end());
  if (widths.size() == 1) each.assign(axes, widths[0]);
  return each;
} catch (Error& error) {
  error.blame(layer);
  throw;
}

}  // namespace

void bind_argument_rules(nb::module_& module) {
  module.def("check_data_format", check_data_format, nb::arg("layer"),
             nb::arg("data_format").none(), nb::arg("axes") = nb::none(),
             "Returns whether the channels are last.");
  module.def("padding_widths", padding_widths, nb::arg("layer"), nb::arg("padding").none(),
             nb::arg("axes"), nb::arg("channels_last"),
             "One width for each spatial axis, or two. 'SAME' and 'VALID' give zeros.");
}

}  // namespace oarlock::python
