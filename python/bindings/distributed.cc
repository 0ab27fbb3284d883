// Training across processes, for oarlock/distributed.
#include "oarlock/distributed.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/autograd/cycles.h"
#include "bindings/support/casters.h"
#include "core/cores.h"

namespace oarlock::python {
namespace {

using namespace distributed;
using MaybeTensor = std::optional<Tensor>;

nb::bytes bytes_object(const std::string& bytes) { return nb::bytes(bytes.data(), bytes.size()); }

void bind_groups(nb::module_& module) {
  module.def("init_parallel_env", init_parallel_env);
  module.def("is_initialized", is_initialized);
  module.def("get_rank", get_rank);
  module.def("get_world_size", get_world_size);
  module.def("get_local_rank", get_local_rank);
  module.def("allowed_cores", allowed_cores);
  nb::class_<Group>(module, "Group")
      .def(nb::init<>())
      .def_prop_ro("id", &Group::id)
      .def_prop_ro("ranks", &Group::ranks)
      .def_prop_ro("rank", &Group::rank);
  module.def("new_group", new_group, nb::arg("ranks"), nb::arg("timeout").none());
}

void bind_collectives(nb::module_& module) {
  nb::enum_<ReduceOp>(module, "Reduction")
      .value("SUM", ReduceOp::kSum)
      .value("MAX", ReduceOp::kMax)
      .value("MIN", ReduceOp::kMin)
      .value("PROD", ReduceOp::kProd)
      .value("AVG", ReduceOp::kAvg);
  nb::class_<Options>(module, "CollectiveOptions")
      .def("__init__", [](Options* self, const Group& group, bool sync_op, bool use_calc_stream) {
        new (self) Options{group, sync_op, use_calc_stream};
      });
  nb::class_<Task>(module, "Task")
      .def("wait", &Task::wait)
      .def("is_completed", &Task::is_completed)
      .def("abandon", &Task::abandon);
  module.def("c_all_reduce", all_reduce);
  module.def("c_broadcast", broadcast);
  module.def("c_reduce", distributed::reduce);
  module.def("c_all_gather", all_gather);
  module.def("c_reduce_scatter", reduce_scatter);
  module.def("c_scatter", distributed::scatter);
  module.def("c_alltoall", alltoall);
  module.def("c_send", distributed::send);
  module.def("c_recv", distributed::recv);
  module.def("c_barrier", barrier);
  module.def("all_gather_bytes", [](const nb::bytes& own, const Group& group) {
    std::vector<nb::bytes> all;
    for (const std::string& bytes : all_gather_bytes({own.c_str(), own.size()}, group)) {
      all.push_back(bytes_object(bytes));
    }
    return all;
  });
  module.def("broadcast_bytes", [](const nb::bytes& own, int source, const Group& group) {
    return bytes_object(broadcast_bytes({own.c_str(), own.size()}, source, group));
  });
}

// For the garbage collector: a parameter's hook may refer to the model, which makes a cycle.
void visit_parameters(const DataParallel& model, ReferenceVisitor& visitor) {
  for (const Tensor& parameter : model.held_parameters()) visitor.visit_tensor(parameter);
}

void bind_data_parallel(nb::module_& module) {
  nb::class_<DataParallel>(module, "DataParallel", holder_slots<DataParallel, visit_parameters>())
      .def("__init__",
           [](DataParallel* self, const DataParallel::Named& parameters,
              const DataParallel::Named& buffers, const Group& group, int64_t bucket_bytes,
              int64_t last_bucket_bytes, bool find_unused_parameters) {
             new (self) DataParallel(parameters, buffers,
                                     {group, bucket_bytes, last_bucket_bytes,
                                      find_unused_parameters, /*needs_marks=*/true});
           })
      .def("set_syncing", &DataParallel::set_syncing)
      .def("mark_forward", &DataParallel::mark_forward)
      .def("follow_casts", &DataParallel::follow_casts);
  module.def(
      "sync_batch_norm",
      [](const Tensor& x, const Tensor& mean, const Tensor& variance, const MaybeTensor& weight,
         const MaybeTensor& bias, double momentum, double epsilon, std::string_view data_format) {
        return sync_batch_norm(x, mean, variance, weight.value_or(Tensor()),
                               bias.value_or(Tensor()),
                               {true, momentum, epsilon, DataFormat(data_format)});
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(),
      nb::arg());
}

template <Tensor (*kLinear)(const Tensor&, const Tensor&, const Tensor&, bool, const Group&)>
void bind_linear(nb::module_& module, const char* name) {
  module.def(
      name,
      [](const Tensor& x, const Tensor& weight, const MaybeTensor& bias, bool option,
         const Group& group) { return kLinear(x, weight, bias.value_or(Tensor()), option, group); },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
}

void bind_model_parallel(nb::module_& module) {
  module.def("sum_over_ranks", sum_over_ranks);
  module.def("concat_over_ranks", concat_over_ranks);
  module.def("sum_and_split", sum_and_split);
  module.def("exchange_parts", exchange_parts);
  module.def("to_private", to_private);
  module.def("sum_to_shared", sum_to_shared);
  module.def("split_to_private", split_to_private);
  module.def("concat_to_shared", concat_to_shared);
  module.def("mark_as_shard", mark_as_shard);
  module.def("is_shard", is_shard);
  bind_linear<column_parallel_linear>(module, "column_parallel_linear");
  bind_linear<row_parallel_linear>(module, "row_parallel_linear");
  module.def("vocab_parallel_embedding", vocab_parallel_embedding);
  module.def("parallel_cross_entropy", parallel_cross_entropy);
}

}  // namespace

void bind_distributed(nb::module_& module) {
  bind_groups(module);
  bind_collectives(module);
  bind_data_parallel(module);
  bind_model_parallel(module);
}

}  // namespace oarlock::python
