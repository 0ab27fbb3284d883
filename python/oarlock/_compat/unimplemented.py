"""Paddle's names that Oarlock does not implement, by module.

Each is a class that raises ``NotImplementedError`` when it is called or a subclass is instantiated.
``Class.member`` gives a class such a member. Tensors and layers get none, and neither do feature
tests such as ``is_compiled_with_xpu``, since programs ask them what is there.
"""

UNIMPLEMENTED = {
    "": """
        MmapStorage XPUPinnedPlace disable_compat enable_compat float8_e4m3fn float8_e5m2
        pstring raw uint16 uint32 uint64
    """,
    "amp.debugging": "compare_accuracy",
    "api_tracer": "api_tracer start_api_tracer",
    "autograd.ir_backward": "calc_gradient calc_gradient_helper grad",
    "callbacks": "WandbCallback",
    "cost_model": "CostModel",
    "cuda": """
        BFloat16Tensor BoolTensor ByteTensor CharTensor DoubleTensor Event FloatTensor HalfTensor
        IntTensor LongTensor ShortTensor Stream StreamContext check_error cudart current_device
        current_stream device empty_cache get_device_capability get_device_name
        get_device_properties get_rng_state get_stream_from_external ipc_collect
        max_memory_allocated
        mem_get_info memory_allocated memory_reserved reset_peak_memory_stats set_device
        set_rng_state set_stream stream synchronize
    """,
    "device": "IPUPlace XPUPlace get_stream_from_external ipc_collect",
    "device.cuda": "vmm_compact",
    "device.custom_device": """
        Event Stream current_stream empty_cache get_device_properties
        max_memory_allocated max_memory_reserved memory_allocated memory_reserved
        reset_max_memory_allocated reset_max_memory_reserved synchronize
    """,
    "device.default_backend": "get_device_properties",
    "device.gpgpu_backend": "get_device_properties",
    "device.xpu": """
        Event Stream empty_cache max_memory_allocated max_memory_reserved
        memory_allocated memory_reserved memory_total memory_used reset_max_memory_allocated
        reset_max_memory_reserved set_debug_level synchronize
    """,
    "distributed": """
        ColWiseParallel ContextParallel ConvParallel CountFilterEntry DistAttr DistModel
        InMemoryDataset LocalLayer ParallelMode Partial PrepareContextParallel
        PrepareLayerInput PrepareLayerOutput ProbabilityEntry ProcessMesh QueueDataset ReduceType
        RowWiseParallel SequenceParallelBegin SequenceParallelDisable
        SequenceParallelEnable SequenceParallelEnd ShardedStateDict
        ShardingStage1 ShardingStage2 ShardingStage3 ShowClickEntry SplitPoint Strategy
        create_nccl_config dtensor_from_fn gather get_backend get_mesh
        gloo_barrier gloo_init_parallel_env gloo_release io load_merged_state_dict
        local_map parallelize recv_object_list reshard restart_process_group save_state_dict
        scatter_object_list send_object_list set_mesh shard_dataloader shard_layer shard_optimizer
        shard_scaler shard_tensor shard_weight shutdown_process_group split to_distributed to_static
        unshard_dtensor
    """,
    "distributed.auto_parallel._utils": "_patch_grads_for_step",
    "distributed.auto_parallel.intermediate.parallelize": "parallelize_model parallelize_optimizer",
    "distributed.auto_parallel.local_layer": "LocalLayer",
    "distributed.auto_parallel.ring_attention": "shard_seq_load_balance",
    "distributed.checkpoint.load_state_dict": "_load_state_dict get_rank_to_read_files",
    "distributed.checkpoint.metadata": "LocalTensorIndex LocalTensorMetadata Metadata",
    "distributed.checkpoint.utils": "flatten_state_dict",
    "distributed.communication.batch_isend_irecv": "_coalescing_manager",
    "distributed.communication.reduce": "_get_reduce_op",
    "distributed.communication.stream": "gather",
    "distributed.fleet": """
        MultiSlotDataGenerator MultiSlotStringDataGenerator PaddleCloudRoleMaker Role
        UserDefinedRoleMaker
    """,
    "distributed.fleet.meta_optimizers.dygraph_optimizer.dygraph_sharding_optimizer": """
        DygraphShardingOptimizer DygraphShardingOptimizerV2
    """,
    "distributed.fleet.meta_optimizers.dygraph_optimizer.hybrid_parallel_optimizer": """
        HybridParallelOptimizer
    """,
    "distributed.fleet.meta_parallel": """
        LayerDesc LocalSharedLayerDesc PipelineLayer PipelineParallel SharedLayerDesc TensorParallel
    """,
    "distributed.fleet.meta_parallel.sharding.group_sharded_optimizer_stage2": """
        GroupShardedOptimizerStage2
    """,
    "distributed.fleet.meta_parallel.zero_bubble_utils": "WeightGradStore",
    "distributed.fleet.utils": "DistributedInfer HDFSClient LocalFS",
    "distributed.fleet.utils.hybrid_parallel_util": "fused_allreduce_gradients_with_group",
    "distributed.fleet.utils.mix_precision_utils": """
        MixPrecisionLayer MixPrecisionOptimizer MixPrecisionScaler
    """,
    "distributed.fleet.utils.sequence_parallel_utils": """
        AllGatherOp.apply ColumnSequenceParallelLinear GatherOp.apply ReduceScatterOp.apply
        RowSequenceParallelLinear ScatterOp.apply all_gather is_sequence_parallel_parameter
        mark_as_sequence_parallel_parameter register_sequence_parallel_allreduce_hooks scatter
    """,
    "distributed.fleet.utils.timer_helper": "_GPUEventTimer",
    "distributed.flex_checkpoint.dcp.load_state_dict": "_load_state_dict get_rank_to_read_files",
    "distributed.flex_checkpoint.dcp.metadata": "LocalTensorIndex LocalTensorMetadata Metadata",
    "distributed.flex_checkpoint.dcp.save_state_dict": "dedup_key_in_dict",
    "distributed.flex_checkpoint.dcp.sharded_weight": """
        create_sharded_weight_with_new_local shard_weight
    """,
    "distributed.flex_checkpoint.dcp.utils": "flatten_state_dict merge_state_dict_metadata",
    "distributed.fsdp.fully_shard": "fully_shard",
    "distributed.parallel": "sync_params_buffers",
    "distributed.passes": "PassContext PassManager new_pass",
    "distributed.ps.the_one_ps": """
        BarrierTable DenseTable GeoSparseTable SparseTable Table TensorTable
    """,
    "distributed.ps.utils.ps_factory": """
        CpuAsyncPsProgramBuilder CpuSyncPsProgramBuilder FlPsProgramBuilder GeoPsProgramBuilder
        GpuPsProgramBuilder HeterAsyncPsProgramBuilder NuPsProgramBuilder PsProgramBuilder
    """,
    "distributed.rpc": """
        get_all_worker_infos get_current_worker_info get_worker_info init_rpc rpc_async rpc_sync
        shutdown
    """,
    "distributed.sharding": "group_sharded_parallel save_group_sharded_model",
    "incubate": "graph_khop_sampler graph_reindex graph_sample_neighbors inference",
    "incubate.asp": """
        add_supported_layer calculate_density decorate prune_model reset_excluded_layers
        set_excluded_layers
    """,
    "incubate.autograd": "disable_prim enable_prim forward_grad grad",
    "incubate.cc": "compile",
    "incubate.cc.compiler": "compile",
    "incubate.cc.fuse": "by_register matmul",
    "incubate.cc.typing": "DTypeVar DimVar Tensor",
    "incubate.distributed.fleet": "recompute_hybrid recompute_sequential",
    "incubate.distributed.fleet.fleet_util": "FleetUtil GPUPSUtil",
    "incubate.distributed.fleet.utils": """
        check_pruned_program_vars check_saved_vars_try_dump graphviz load_program parse_program
        program_type_trans save_program
    """,
    "incubate.distributed.utils.io.dist_save": "save save_for_auto_inference",
    "incubate.distributed.utils.io.save_for_auto": "save_for_auto_inference",
    "incubate.multiprocessing": "Event Queue",
    "incubate.nn": """
        FusedBiasDropoutResidualLayerNorm FusedFeedForward FusedMultiHeadAttention
        FusedMultiTransformer FusedTransformerEncoderLayer
    """,
    "incubate.nn.functional": """
        blha_get_max_len block_multihead_attention build_src_rank_and_local_expert_id cal_aux_loss
        cross_entropy_with_softmax_bwd_w_downcast embedding_grad_add_to_ expand_modality_expert_id
        fast_ln fast_rms_norm fp8_gemm_blockwise fp8_quant_blockwise fused_act_dequant
        fused_bias_dropout_residual_layer_norm fused_feedforward fused_moe
        fused_multi_head_attention fused_multi_transformer fused_stack_transpose_quant
        fused_swiglu_weighted_bwd fused_transpose_split_quant fused_transpose_wlch_split_quant
        fused_weighted_swiglu_act_quant int_bincount masked_multihead_attention moe_combine
        moe_gate_dispatch moe_gate_dispatch_and_quant moe_gate_dispatch_partial_nosoftmaxtopk
        moe_gate_dispatch_permute variable_length_memory_efficient_attention
    """,
    "incubate.tensor.manipulation": "async_offload async_offload_with_offset create_async_load",
    "incubate.xpu.resnet_block": "ResNetBasicBlock resnet_basic_block",
    "inference": """
        XpuConfig convert_to_mixed_precision get_trt_compile_version get_trt_runtime_version
    """,
    "linalg": "fp8_fp8_half_gemm_fused",
    "nn.quant": "Stub llm_int8_linear weight_dequantize weight_only_linear weight_quantize",
    "nn.quant.format": "ConvertibleQuantedLayer",
    "nn.quant.quant_layers": """
        FakeQuantAbsMax FakeQuantChannelWiseAbsMax FakeQuantMAOutputScaleLayer
        FakeQuantMovingAverageAbsMax MAOutputScaleLayer MovingAverageAbsMaxScale QuantStub
        QuantizedColumnParallelLinear QuantizedConv2D QuantizedConv2DTranspose QuantizedLinear
        QuantizedMatmul QuantizedRowParallelLinear
    """,
    "nn.quant.quantized_linear": "_get_arch_info",
    "onnx": "export",
    "optimizer.fusion_utils": "FusionStorageHelper _share_tensor_ipc_meta",
    "pir": "Program Value",
    "profiler": "export_protobuf load_profiler_result",
    "profiler.utils": "switch_job_schedule_profiler",
    "quantization": "BaseObserver BaseQuanter PTQ QAT QuantConfig quanter",
    "quantization.observers": "AbsmaxObserver GroupWiseWeightObserver",
    "quantization.quanters": "FakeQuanterWithAbsMaxObserver",
    "sparse.nn": """
        BatchNorm Conv2D Conv3D LeakyReLU MaxPool3D ReLU ReLU6 Softmax SubmConv2D SubmConv3D
        SyncBatchNorm
    """,
    "sparse.nn.functional": """
        attention conv2d conv3d leaky_relu max_pool3d relu relu6 softmax subm_conv2d
        subm_conv2d_igemm subm_conv3d subm_conv3d_igemm
    """,
    "static": """
        ExponentialMovingAverage Scope WeightNormParamAttr
        BuildStrategy CompiledProgram IpuCompiledProgram IpuStrategy Print Program accuracy
        append_backward auc create_global_var create_parameter ctr_metric_bundle data
        default_main_program default_startup_program deserialize_persistables deserialize_program
        global_scope gradients ipu_shard_guard load load_from_file
        load_program_state normalize_program program_guard py_func save save_inference_model
        save_to_file scope_guard serialize_persistables serialize_program set_ipu_shard
        set_program_state xpu_places
    """,
    "static.nn": """
        batch_norm bilinear_tensor_product conv2d conv2d_transpose conv3d conv3d_transpose
        deform_conv2d embedding fc group_norm instance_norm layer_norm nce prelu py_func row_conv
        sequence_conv sequence_expand sequence_first_step sequence_last_step sequence_pool
        sequence_softmax sparse_embedding spectral_norm static_pylayer
    """,
    "text": """
        Conll05st Imdb Imikolov Movielens UCIHousing ViterbiDecoder WMT14 WMT16 viterbi_decode
    """,
    "text.viterbi_decode": "ViterbiDecoder viterbi_decode",
    "utils.cpp_extension": "CUDAExtension CppExtension get_build_directory load setup",
}
