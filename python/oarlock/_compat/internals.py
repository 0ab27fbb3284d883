"""Paddle's internal names that real programs use, and where Oarlock has them.

Each of Paddle's modules maps modules of Oarlock to names. ``theirs=ours`` renames.
"""

_MODES = "in_dynamic_or_pir_mode in_pir_mode use_pir_api"
_UNCHECKED = "_no_check_dy2st_diff=static_only _stride_in_no_check_dy2st_diff=static_only"
_CHECKS = "check_dtype check_type check_variable_and_dtype convert_dtype"
_WEIGHTS = "ShardedWeight build_sharded_state_dict"
_PLACE = "_current_expected_place=current_place _current_expected_place_=current_place"
_HYBRID_OPTIMIZERS = "distributed.fleet.meta_optimizers.dygraph_optimizer"

INTERNALS = {
    "": {"base": "core"},
    "_C_ops": {"_compat.detection_ops": "multiclass_nms3", "_compat.c_ops": "argsort", "": "numel"},
    "_legacy_C_ops": {
        "_compat.detection_ops": (
            "anchor_generator=legacy_anchor_generator "
            "box_coder=legacy_box_coder distribute_fpn_proposals=legacy_distribute_fpn_proposals "
            "generate_proposals_v2=legacy_generate_proposals matrix_nms=legacy_matrix_nms "
            "multiclass_nms3=legacy_multiclass_nms3"
        ),
        "_compat.c_ops": "argsort=legacy_argsort",
    },
    "amp.auto_cast": {"_compat.training": "amp_global_state amp_state"},
    "base": {"static": "Program Variable default_main_program default_startup_program"},
    "base.core": {
        "_compat.dtypes": "VarDesc",
        "_compat.primitives": (
            "set_prim_eager_enabled=set_eager _is_eager_prim_enabled=is_eager "
            "_set_prim_forward_enabled=set_forward _is_fwd_prim_enabled=is_forward "
            "_set_prim_backward_enabled=set_backward _is_bwd_prim_enabled=is_backward "
            "_set_prim_all_enabled=set_both _is_all_prim_enabled=is_both"
        ),
        "_compat.training": "device_memory_stat_current_value device_memory_stat_peak_value",
        "_C": "get_custom_device_count=device_count",
        "device._generator": "default_custom_device_generator=Generator",
        "device.cuda": "get_cuda_device_count=device_count",
        "": "DataType=dtype is_compiled_with_rocm is_compiled_with_xpu",
    },
    "base.data_feeder": {"_compat.dtypes": _CHECKS, "": "check_shape"},
    "base.dygraph.base": {"_compat.modes": "in_declarative_mode in_to_static_mode"},
    "base.executor": {"static": "Executor"},
    "base.framework": {
        "optimizer.optimizer": "Block",
        "_compat.training": _PLACE,
        "_compat.modes": f"{_MODES} {_UNCHECKED} non_static_only",
        "static": (
            "Program Variable cpu_places cuda_places default_main_program default_startup_program "
            "device_guard name_scope"
        ),
        "device": "is_compiled_with_cinn is_compiled_with_distribute",
        "utils": "require_version",
    },
    "base.initializer": {"nn.initializer": "set_global_initializer"},
    "base.layer_helper": {"_compat.layer_helper": "LayerHelper"},
    "base.libpaddle": {"_compat.dtypes": "VarDesc", "": "CPUPlace CUDAPlace DataType=dtype"},
    "base.wrapped_decorator": {
        "_compat.decorators": "signature_safe_contextmanager wrap_decorator"
    },
    "common_ops_import": {
        "_compat.dtypes": _CHECKS,
        "_compat.layer_helper": "LayerHelper",
        "base": "Variable core in_dygraph_mode",
        "_C": "convert_np_dtype_to_dtype_=to_dtype",
    },
    "cuda": {
        "device": "is_bf16_supported manual_seed manual_seed_all=manual_seed",
        "device.cuda": "device_count",
        "_compat.training": "is_available=has_cuda is_initialized=has_cuda",
    },
    "device.custom_device": {"device": "device_count"},
    "device.xpu": {"_compat.training": "device_count=xpu_count"},
    "distributed": {
        "_compat.checkpoints": "load_state_dict",
        "base._whole_weights": _WEIGHTS,
        "_compat.placements": "Placement Replicate Shard",
        "_compat.modes": "in_auto_parallel_align_mode",
    },
    "distributed.collective": {
        "distributed.fleet.layers.mpu.mp_ops": "_c_concat _c_identity _c_split _mp_allreduce"
    },
    "distributed.communication.group": {
        "distributed.communication.group": "_get_global_group=all_ranks"
    },
    _HYBRID_OPTIMIZERS: {
        f"{_HYBRID_OPTIMIZERS}.dygraph_sharding_optimizer": "DygraphShardingOptimizer",
        f"{_HYBRID_OPTIMIZERS}.hybrid_parallel_optimizer": "HybridParallelOptimizer",
    },
    "distributed.fleet.meta_parallel.parallel_layers": {
        "distributed.fleet.meta_parallel": "LayerDesc PipelineLayer SharedLayerDesc"
    },
    "distributed.fleet.meta_parallel.parallel_layers.random": {
        "distributed.fleet.meta_parallel": "get_rng_state_tracker model_parallel_random_seed"
    },
    "distributed.fleet.model": {
        "distributed.fleet": "distributed_model",
        "distributed.fleet.meta_parallel": "PipelineParallel",
    },
    "distributed.fleet.utils.log_util": {"_compat.training": "logger"},
    "distributed.fleet.utils.timer_helper": {"_compat.training": "get_timers is_timer_initialized"},
    "distributed.flex_checkpoint.dcp.sharded_weight": {"base._whole_weights": _WEIGHTS},
    "distributed.parallel": {"_compat.training": "parallel_helper"},
    "framework": {
        "autograd": "no_grad",
        "_compat.training": _PLACE,
        "_compat.layer_helper": "LayerHelper",
        "_compat.modes": f"{_MODES} {_UNCHECKED}",
        "base.framework": "EagerParamBase Program Variable",
    },
    "framework.io": {"base.framework": "EagerParamBase"},
    "framework.recall_error": {"_compat.training": "LOSS_INF_ERROR LOSS_NAN_ERROR"},
    "incubate.optimizer.functional.bfgs": {"incubate.optimizer.functional": "minimize_bfgs"},
    "incubate.optimizer.functional.lbfgs": {"incubate.optimizer.functional": "minimize_lbfgs"},
    "io.dataloader.dataloader_iter": {"io.reader": "_DataLoaderIterBase=_DataLoaderIter"},
    "jit.api": {"_compat.modes": "set_dynamic_shape", "jit": "ignore_module"},
    "jit.marker": {"_compat.modes": "unified"},
    "nn.clip": {"_compat.training": "_squared_l2_norm=squared_norm"},
    "nn.layer.layers": {"_compat.modes": "in_declarative_mode in_to_static_mode"},
    "nn.layer.norm": {"nn.layer.norm": "_BatchNormBase=_BatchNorm"},
    "pir": {"optimizer.optimizer": "Block"},
    "static": {"": "Variable=Tensor"},
    "static.amp": {"_compat.modes": "fp16_guard=static_only"},
    "tensor": {"_compat.c_ops": "fill_constant"},
    "tensor.creation": {
        "": (
            "BFloat16Tensor BoolTensor ByteTensor CharTensor DoubleTensor FloatTensor HalfTensor "
            "IntTensor LongTensor ShortTensor"
        )
    },
    "vision.transforms.functional": {
        "_compat.images": (
            "_is_numpy_image=is_numpy_image _is_pil_image=is_pil_image "
            "_is_tensor_image=is_tensor_image"
        )
    },
}

# Where Paddle defines public names that share a file here: by package, its modules and their names.
# A module without names defines the function that it is named after.
_HOMES = {
    "distributed.fleet": {
        "fleet": "Fleet",
        "optimizer": "distributed_optimizer",
        "scaler": "distributed_scaler",
    },
    "incubate": {
        "nn.loss": "identity_loss",
        "operators.graph_send_recv": "",
        "operators.softmax_mask_fuse": "",
        "operators.softmax_mask_fuse_upper_triangle": "",
        "tensor.math": "segment_max segment_mean segment_min segment_sum",
    },
    "incubate.nn.functional": {
        "fused_bias_act": "",
        "fused_dropout_add": "",
        "fused_layer_norm": "",
        "fused_matmul_bias": "fused_linear fused_linear_activation fused_matmul_bias",
        "fused_rms_norm": "",
        "fused_rms_norm_ext": "",
        "fused_rotary_position_embedding": "",
        "swiglu": "",
    },
    "incubate.optimizer": {"lbfgs": "LBFGS"},
    "nn.attention": {"sdpa": "SDPBackend sdpa_kernel"},
    "nn.functional": {"moe_permute": "", "moe_unpermute": "", "sparse_attention": ""},
    "nn.utils": {"clip_grad_norm_": "", "clip_grad_value_": ""},
}
INTERNALS |= {
    f"{package}.{module}": {package: names or module.rpartition(".")[2]}
    for package, modules in _HOMES.items()
    for module, names in modules.items()
}
