"""Paddle's flags that tune its allocators, executors and libraries, and so change no result here.

They keep the value that they are given, and have no effect.
"""

from __future__ import annotations

import os
from typing import Any

_DEFAULTS: list[tuple[Any, str]] = [
    (True, """
        add_dependency_for_communication_op auto_free_cudagraph_allocations_on_launch
        comp_skip_default_ops convert_all_blocks cudnn_allow_tf32 eager_delete_scope
        enable_auto_detect_gpu_topo enable_auto_layout_pass enable_auto_rdma_trans
        enable_cse_in_dy2st enable_fuse_parallel_matmul_pass enable_pir_api enable_pir_in_executor
        enable_pir_with_pt_in_dy2st fast_eager_deletion_mode new_executor_use_local_scope
        offload_inplace_tensor pir_apply_inplace_pass prim_skip_dynamic sync_nccl_allreduce
        tcp_store_using_libuv use_pinned_memory use_stream_safe_cuda_allocator
        use_stride_compute_kernel
    """),
    (256, "alignment_size"),
    ('auto_growth', "allocator_strategy"),
    (False, """
        apply_pass_to_program async_fast_eager_deletion_mode batch_norm_use_miopen benchmark_nccl
        cache_inference_while_scope check_cuda_error check_infer_symbolic conv2d_disable_cudnn
        cublas_allow_tf32 cudnn_batchnorm_spatial_persistent dataloader_use_file_descriptor
        disable_dyshape_in_train eager_communication_connection einsum_opt enable_async_trace
        enable_auto_growth_allocator_add_lock enable_auto_layout_pass_in_inference
        enable_blaslt_global_search enable_cinn_kernel_cache enable_compact_mem
        enable_cublas_tensor_op_math enable_fusion_fallback enable_pir_in_executor_trace_run
        enable_unique_name gemm_use_half_precision_compute_type init_allocated_mem
        merge_all_horizontal_groups native_compact nccl_blocking_wait new_executor_sequential_run
        new_executor_serial_run new_executor_static_build new_executor_use_cuda_graph
        new_executor_use_inplace parameters_persistent_mode_in_dy2st pinned_memory_as_cpu_backend
        prim_backward prim_check_ops prim_enable_dynamic prim_forward
        share_tensor_for_grad_tensor_holder sort_sum_gradient specialize_device_in_dy2st
        sync_after_alloc try_allocate use_auto_growth_pinned_allocator use_auto_growth_v2 use_cinn
        use_cuda_malloc_async_allocator use_cuda_managed_memory use_default_stream use_legacy_gemm
        use_legacy_linear use_shm_cache use_system_allocator use_virtual_memory_auto_growth
    """),
    (5, "async_trace_count"),
    (0, """
        auto_growth_chunk_size_in_mb dist_threadpool_size embedding_deterministic
        enable_adjust_op_order gpu_memory_limit_mb initial_gpu_memory_in_mb inner_op_parallelism
        large_pool_auto_growth_chunk_size_in_mb large_pool_pre_alloc_in_mb max_inplace_grad_add
        reallocate_gpu_memory_in_mb small_pool_auto_growth_chunk_size_in_mb
        small_pool_pre_alloc_in_mb small_pool_size_in_mb vmm_large_pool_min_growth_size_in_mb
        vmm_large_pool_pre_alloc_in_mb vmm_pre_alloc_in_mb vmm_small_pool_min_growth_size_in_mb
        vmm_small_pool_pre_alloc_in_mb
    """),
    (-1, "cse_max_count cudnn_exhaustive_search_times offload_retry_times"),
    ('', """
        cublaslt_device_best_config cuda_graph_blacklist force_sync_ops ir_inplace_kernel_blacklist
        prim_forward_blacklist static_executor_perfstat_filepath tracer_onednn_ops_off
        tracer_onednn_ops_on
    """),
    (0.8, "cuda_malloc_async_pool_memory_throttle_ratio"),
    (55, "cur_allocated_threshold_in_gb"),
    (0.0, "eager_delete_tensor_gb"),
    (1.0, "fraction_of_cpu_memory_to_use memory_fraction_of_eager_deletion"),
    (0.5, "fraction_of_cuda_pinned_memory_to_use"),
    (0.92, "fraction_of_gpu_memory_to_use"),
    (1, """
        fuse_parameter_groups_size host_trace_level multiple_of_cupti_buffer_size paddle_num_threads
        vmm_small_pool_size_in_mb
    """),
    (-1.0, "fuse_parameter_memory_size"),
    (120, "get_host_by_name_time"),
    (10000, "gpu_allocator_retry_time"),
    (500, "initial_cpu_memory_in_mb"),
    ('Predictor', "jit_engine_type"),
    (256.0, "local_exe_sub_scope_limit"),
    (70, "max_reserved_threshold_in_gb"),
    (32, "pir_broadcast_tree_limit"),
    (1000000, "search_cache_max_number"),
    (2048, "tcp_max_syn_backlog"),
    ('eager', "tensor_operants_mode"),
    (512, "conv_workspace_size_limit"),
]  # fmt: skip

INERT_FLAGS = {f"FLAGS_{name}": value for value, names in _DEFAULTS for name in names.split()}
_given: dict[str, Any] = {}


def get_inert_flag(name: str) -> Any:
    """What was set, or else what the environment says, or else Paddle's default."""
    default = INERT_FLAGS[name]
    if name in _given or name not in os.environ:
        return _given.get(name, default)
    text = os.environ[name]
    return text.lower() in ("1", "true") if isinstance(default, bool) else type(default)(text)


def set_inert_flag(name: str, value: Any) -> None:
    """The value takes the flag's type."""
    _given[name] = type(INERT_FLAGS[name])(value)
