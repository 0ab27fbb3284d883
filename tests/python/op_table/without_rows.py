"""The public functions and methods of `Tensor` that have no row, by the reason.

Each is named once, by any one of its paths from the top of the package. Other files test them.
"""


def within(namespace, names):
    return [f"{namespace}.{name}".lstrip(".") for name in names.split()]


WITHOUT_ROWS = {
    "Their results are random": [
        "sparse.pca_lowrank",
        "Tensor.top_p_sampling",
        *within("", "bernoulli multinomial normal rand randint randn randperm uniform"),
        *within("", "binomial log_normal poisson standard_gamma standard_normal"),
        *within("", "rand_like randint_like randn_like"),
        *within("Tensor", "bernoulli_ cauchy_ exponential_ geometric_ log_normal_ normal_"),
        *within("Tensor", "random_ uniform_"),
        *within("nn.functional", "class_center_sample gumbel_softmax"),
        *within("geometric", "sample_neighbors weighted_sample_neighbors"),
    ],
    "They change what a tensor holds or stands for, and give no new one": [
        *within("", "flatten_ reshape_ squeeze_ unsqueeze_"),
        *within("Tensor", "apply_ detach_ reconstruct_from_ resize_ set_ set_tensor"),
        *within("Tensor", "__delitem__ copy_ fill_ requires_grad_ set_value zero_"),
        *within("", "equal_ not_equal_ less_ less_than_ less_equal_ greater_than_ greater_equal_"),
        *within("", "logical_and_ logical_or_ logical_xor_ logical_not_"),
    ],
    "They run the code of a function that has a row": [
        *within("Tensor", "__rlshift__ __rrshift__"),
        *within("", "compat.equal compat.unique"),
        *within("Tensor", "__matmul__ __rmatmul__ __rand__ __ror__ __rxor__ astype"),
        *within("Tensor", "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"),
        *within("Tensor", "complex64 complex128 type_as"),
        *within("incubate", "graph_send_recv identity_loss"),
    ],
    "They give the same values, at most on another device or in another form": [
        "Tensor.coalesce",
        *within("Tensor", "__iter__ __pos__ cpu cuda detach to to_dense values"),
        *within("Tensor", "get_selected_rows get_tensor pin_memory value"),
    ],
    "They make a tensor from other data, or other data from a tensor": [
        *within("", "create_parameter from_dlpack to_dlpack to_tensor tolist"),
        *within("", "as_tensor asarray from_numpy tensor.create_tensor"),
        *within("Tensor", "__array__ __bool__ __complex__ __dlpack__ __float__ __index__ __int__"),
        *within("Tensor", "item numpy rows tolist"),
    ],
    "They tell a property of a tensor": [
        *within("Tensor", "cols crows dense_dim indices is_coalesced is_same_shape nnz sparse_dim"),
        "sparse.is_same_shape",
        *within("", "is_complex is_floating_point is_integer is_tensor"),
        *within("Tensor", "__len__ dim element_size is_contiguous is_dense is_selected_rows"),
        *within("Tensor", "data_ptr get_device get_strides is_dist is_sparse stride"),
    ],
    "They take shapes or dtypes": within(
        "", "broadcast_shape broadcast_shapes check_shape finfo iinfo"
    ),
    "They run or control the backward engine": [
        *within("", "enable_grad grad is_grad_enabled no_grad"),
        *within("Tensor", "backward clear_grad gradient register_hook retain_grads"),
        *within("autograd", "add_final_hook backward gradcheck hessian jacobian recompute"),
        *within("incubate.autograd", "jvp vjp"),
        *within("func", "functional_call grad grad_and_value hessian jacfwd jacrev jvp laplacian"),
        *within("func", "loop_fallbacks vjp vmap"),
    ],
    "They take functions, layers, distributions or datasets": [
        *within("incubate.optimizer.functional", "minimize_bfgs minimize_lbfgs"),
        *within("", "batch flops summary utils.deprecated"),
        "Tensor.apply",
        "amp.decorate",
        *within("distribution", "kl_divergence register_kl"),
        *within("io", "get_worker_info random_split"),
        *within("jit", "explain not_to_static to_static"),
        *within("static.nn", "case cond switch_case while_loop"),
    ],
    "They renumber the nodes of a graph": within("geometric", "reindex_graph reindex_heter_graph"),
    "They set or rearrange the parameters of layers, or their gradients": [
        *within("nn.initializer", "calculate_gain set_global_initializer"),
        *within("nn.init", "constant_ dirac_ eye_ kaiming_normal_ kaiming_uniform_ normal_ ones_"),
        *within(
            "nn.init", "orthogonal_ trunc_normal_ uniform_ xavier_normal_ xavier_uniform_ zeros_"
        ),
        *within("nn.utils", "clip_grad_norm_ clip_grad_value_ parameters_to_vector spectral_norm"),
        *within("nn.utils", "remove_weight_norm vector_to_parameters weight_norm"),
    ],
    "They only rearrange the arguments of functions that have rows": [
        *within("compat.nn.functional", "linear pad scaled_dot_product_attention unfold"),
        "nn.functional.adaptive_log_softmax_with_loss",
    ],
    "It is a metric, with no gradient or dtypes of its own": ["metric.accuracy"],
    "They build models": [
        *within("vision", "alexnet googlenet inception_v3 squeezenet1_0 squeezenet1_1"),
        *within("vision", "densenet121 densenet161 densenet169 densenet201 densenet264"),
        *within("vision", "mobilenet_v1 mobilenet_v2 mobilenet_v3_large mobilenet_v3_small"),
        *within("vision", "resnet18 resnet34 resnet50 resnet101 resnet152 vgg11 vgg13 vgg16 vgg19"),
        *(f"vision.resnext{depth}_{groups}x4d" for depth in (50, 101, 152) for groups in (32, 64)),
        *within("vision", "wide_resnet50_2 wide_resnet101_2 shufflenet_v2_swish"),
        *(f"vision.shufflenet_v2_x{x}" for x in ("0_25", "0_33", "0_5", "1_0", "1_5", "2_0")),
    ],
    "They take images, also as arrays and from Pillow": [
        *within("vision", "center_crop crop hflip normalize pad resize to_grayscale to_tensor"),
        *within("vision", "adjust_brightness adjust_contrast adjust_hue affine erase perspective"),
        *within("vision", "rotate vflip transforms.functional.adjust_saturation"),
    ],
    "They read lengths or routes on the host, and cut their operands by them": [
        *within("nn.functional", "flash_attention_v3_varlen flash_attn_varlen_qkvpacked"),
        *within("nn.functional", "moe_permute moe_unpermute"),
    ],
    "They take decoders, nests or settings": [
        *within("nn", "dynamic_decode attention.sdpa_kernel"),
        *within("utils", "flatten is_sequence map_structure pack_sequence_as"),
    ],
    "They make tables from settings": within(
        "audio.functional",
        "compute_fbank_matrix create_dct fft_frequencies get_window mel_frequencies",
    ),
    "They use files": [
        *within("audio", "info load save"),
        *within("inference", "create_predictor get_num_bytes_of_data_type get_version"),
        "static.load_inference_model",
        *within("", "load load_safetensors save save_safetensors jit.load jit.save"),
        *within("dataset.common", "download md5file"),
        *within("hub", "help list load load_state_dict_from_url"),
        *within("utils.download", "get_path_from_url get_weights_path_from_url is_url"),
        *within("vision", "image_load ops.decode_jpeg ops.read_file"),
    ],
    "They need several ranks": [
        *within("distributed", "all_gather all_gather_object all_reduce alltoall alltoall_single"),
        *within("distributed", "barrier broadcast broadcast_object_list irecv isend recv reduce"),
        *within("distributed", "reduce_scatter scatter send wait spawn launch.launch"),
        *within("distributed", "destroy_process_group get_group get_rank get_world_size"),
        *within("distributed", "init_parallel_env is_available is_initialized new_group"),
        *within("distributed.stream", "all_gather all_reduce alltoall alltoall_single broadcast"),
        *within("distributed.stream", "recv reduce reduce_scatter scatter send"),
        *within("distributed.differentiable", "concat_over_ranks concat_to_shared exchange_parts"),
        *within("distributed.differentiable", "split_to_private sum_and_split sum_over_ranks"),
        *within("distributed.differentiable", "sum_to_shared to_private"),
        *within(
            "distributed.fleet", "init get_hybrid_communicate_group barrier_worker rank nranks"
        ),
        *within("distributed.fleet", "distributed_model distributed_optimizer distributed_scaler"),
        *within("distributed.fleet", "local_rank is_first_worker"),
        *within("distributed.fleet.meta_parallel", "get_rng_state_tracker"),
        *within("distributed.fleet.meta_parallel", "model_parallel_random_seed"),
        "distributed.fleet.utils.hybrid_parallel_util.fused_allreduce_gradients",
    ],
    "They read or set the state of a device": [
        *within("", "get_device set_device is_compiled_with_cuda is_compiled_with_custom_device"),
        *within("", "is_compiled_with_rocm is_compiled_with_xpu version.cuda"),
        *within("", "is_compiled_with_cinn is_compiled_with_distribute is_compiled_with_ipu"),
        *within("", "get_cudnn_version version.cuda_archs version.nccl version.tensorrt"),
        *within("device", "device device_count get_device_capability is_available"),
        *within("device", "get_all_custom_device_type get_all_device_type is_bf16_supported"),
        *within("device", "get_available_custom_device is_current_stream_capturing"),
        *within("device", "max_memory_reserved cuda.memory_summary"),
        *within("device", "reset_max_memory_allocated reset_max_memory_reserved"),
        *within("static", "cpu_places cuda_places device_guard"),
        *within("amp", "is_bfloat16_supported is_float16_supported"),
        *within("device", "counts current_stream device_guard empty_cache fallback_counts"),
        *within("device", "get_available_device get_device_name get_device_properties"),
        *within("device", "max_memory_allocated memory_allocated memory_reserved memory_stats"),
        *within("device", "plugins reset_peak_memory set_stream stream_guard synchronize"),
        *within("device.cuda", "device_count graphs.is_cuda_graph_supported"),
    ],
    "They read or set the state of the process or thread": [
        *within("audio.backends", "get_current_backend list_available_backends set_backend"),
        "compat.seed",
        *within("", "disable_signal_handler disable_static enable_static in_dynamic_mode"),
        "set_printoptions",
        *within("", "get_default_dtype set_default_dtype get_flags set_flags install_as_paddle"),
        *within("", "get_num_threads set_num_threads seed get_autocast_dtype is_autocast_enabled"),
        *within(
            "amp", "auto_cast debugging.disable_tensor_checker debugging.enable_tensor_checker"
        ),
        *within("", "get_rng_state set_rng_state get_cuda_rng_state set_cuda_rng_state"),
        *within("device", "get_rng_state set_rng_state manual_seed"),
        *within("base.core", "default_cpu_generator default_cuda_generator"),
        "random.initial_seed",
        *within("base", "dygraph.guard unique_name.generate unique_name.guard unique_name.switch"),
        *within("utils", "require_version run_check try_import"),
        *within("incubate.autotune", "set_config status"),
        *within("jit", "enable_to_static ignore_module set_code_level set_verbosity"),
        *within("", "autocast static.name_scope sysconfig.get_include sysconfig.get_lib"),
        *within("amp.debugging", "check_layer_numerics check_numerics collect_operator_stats"),
        *within("amp.debugging", "disable_operator_stats_collection"),
        *within("amp.debugging", "enable_operator_stats_collection"),
        "version.show",
        *within("profiler", "export_chrome_tracing make_scheduler"),
        *within("utils", "backward_vlog_guard capture_backward_subgraph_guard vlog_guard"),
        *within("vision", "get_image_backend set_image_backend image.chosen_backend"),
    ],
}
