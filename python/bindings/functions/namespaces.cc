// Makes a function of each schema, and puts it where its row says.
//
// The functions of `oarlock.x.y` are in the module `oarlock._C.api.x.y`, from which the package
// takes them with `import *`. Every function is also in `oarlock._C`, under its row's name.
#include <map>

#include "bindings/functions/function.h"

namespace oarlock::python {
namespace {

constexpr std::string_view kMethods = "Tensor";

bool has(const Schema& schema, uint32_t flags) { return (schema.flags & flags) != 0; }

bool is_in_its_module(const Schema& schema) {
  return !schema.module.empty() && has(schema, kFunction | kMethod);
}

// "a.b.c" as "a.b" and "c".
std::pair<std::string_view, std::string_view> split_last(std::string_view path) {
  const size_t dot = path.rfind('.');
  if (dot == std::string_view::npos) return {{}, path};
  return {path.substr(0, dot), path.substr(dot + 1)};
}

class Namespaces {
 public:
  explicit Namespaces(nb::module_& extension) { modules_.emplace("", make(extension, "api")); }

  void add(const PublicName& place, nb::handle function) {
    const nb::str name(place.name.c_str());
    if (place.scope == kMethods) {
      check(PyDict_Contains(tensor_type->tp_dict, name.ptr()) == 0, place.name,
            "two rows give Tensor this method");
      return nb::setattr(nb::handle(tensor_type), name, function);
    }
    const nb::module_ module = find(place.scope);
    const nb::dict members = nb::borrow<nb::dict>(PyModule_GetDict(module.ptr()));
    // `tensor.einsum` is a module and a function. As in Paddle, the function hides the module.
    check(!members.contains(name) || PyModule_Check(members[name].ptr()), place.name,
          "two rows have this name in the module '{}'", place.scope);
    members[name] = function;
    nb::borrow<nb::list>(members["__all__"]).append(name);
  }

 private:
  // Enters the new module in sys.modules, where `import` finds it.
  static nb::module_ make(const nb::module_& parent, std::string_view name) {
    const std::string path = fmt::format("{}.{}", PyModule_GetName(parent.ptr()), name);
    nb::module_ module = nb::borrow<nb::module_>(checked(PyImport_AddModule(path.c_str())));
    module.attr("__all__") = nb::list();
    const nb::str key(name.data(), name.size());
    checked(PyDict_SetDefault(PyModule_GetDict(parent.ptr()), key.ptr(), module.ptr()));
    return module;
  }

  nb::module_ find(std::string_view path) {
    if (const auto found = modules_.find(path); found != modules_.end()) return found->second;
    const auto [parent, name] = split_last(path);
    return modules_.emplace(path, make(find(parent), name)).first->second;
  }

  std::map<std::string, nb::module_, std::less<>> modules_;
};

// Rows that name the same tuple share one class, which is an attribute of the extension.
nb::handle named_tuple(nb::module_& extension, const Schema& schema) {
  const std::string name(schema.result_tuple);
  nb::list fields;
  for (const std::string_view field : schema.result_names) {
    fields.append(nb::str(field.data(), field.size()));
  }
  if (!nb::hasattr(extension, name.c_str())) {
    const nb::object make = nb::module_::import_("collections").attr("namedtuple");
    extension.attr(name.c_str()) = make(name.c_str(), fields, nb::arg("module") = "oarlock._C");
  }
  nb::object type = extension.attr(name.c_str());
  check(nb::getattr(type, "_fields", nb::none()).equal(nb::tuple(fields)), schema.name,
        "the name '{}' already stands for something else", name);
  return type;
}

void link_overload(Function& function, const Function& overload) {
  const Schema& first = function.schema();
  const int position = overload.schema().selected_by;
  const bool wants_tensor = position < std::ssize(first.parameters) &&
                            first.parameters[position].type == ValueType::kTensor;
  const bool shares_keyword = first.find(overload.schema().parameters[position].name) >= 0;
  function.overloads.push_back({&overload, position, !wants_tensor, !shares_keyword});
}

}  // namespace

std::deque<Function>& all_functions() {
  static auto& functions = *new std::deque<Function>;
  return functions;
}

std::vector<PublicName> public_names(const Function& function) {
  const Schema& schema = function.schema();
  const bool is_exported = has(schema, kFunction) && (!function.in_place || has(schema, kInPlace));
  std::vector<PublicName> places;
  const auto add = [&](std::string_view scope, std::string_view name) {
    places.push_back({std::string(scope), std::string(name) + (function.in_place ? "_" : "")});
  };
  const auto add_everywhere = [&](std::string_view name) {
    const std::string_view package = split_last(schema.module).first;
    if (is_in_its_module(schema)) {
      if (is_exported && package == "tensor") add("", name);
      // Paddle's packages offer their modules' functions, but for this one's.
      if (!package.empty() && schema.module != "vision.ops") add(package, name);
      add(schema.module, name);
    }
    if (has(schema, kMethod)) add(kMethods, name);
  };
  add_everywhere(schema.short_name());
  for (const std::string_view other : schema.other_names) {
    if (other.find('.') == std::string_view::npos) {
      add_everywhere(other);
    } else if (is_exported) {
      add(split_last(other).first, split_last(other).second);
    }
  }
  return places;
}

std::string module_of(const Function& function) {
  const Schema& schema = function.schema();
  return fmt::format("oarlock.{}", is_in_its_module(schema) ? schema.module : "_C");
}

void bind_functions(nb::module_& module) {
  Namespaces namespaces(module);
  const auto add = [&](const Schema& schema, bool in_place) {
    const char* suffix = in_place ? "_" : "";
    all_functions().push_back(
        {Signature(schema), in_place, std::string(schema.short_name()) + suffix});
    Function& function = all_functions().back();
    if (!schema.result_tuple.empty()) function.result_type = named_tuple(module, schema);
    function.object = wrap_function(function).release();
    const nb::str key((std::string(schema.name) + suffix).c_str());
    PyObject* entered =
        PyDict_SetDefault(PyModule_GetDict(module.ptr()), key.ptr(), function.object.ptr());
    check(checked(entered) == function.object.ptr(), key.c_str(), "is exported twice");
    for (const PublicName& place : public_names(function)) namespaces.add(place, function.object);
  };
  for (const Schema& schema : schemas()) {
    add(schema, false);
    if (has(schema, kInPlace | kInPlaceMethod)) add(schema, true);
  }
  for (const Function& overload : all_functions()) {
    if (overload.schema().overload_of.empty()) continue;
    for (Function& function : all_functions()) {
      if (function.schema().name == overload.schema().overload_of &&
          function.in_place == overload.in_place) {
        link_overload(function, overload);
      }
    }
  }
  bind_introspection(module);
}

}  // namespace oarlock::python
