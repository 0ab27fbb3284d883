#include "program/formats/paddle/old_names.h"

#include <algorithm>

namespace oarlock::program::paddle_format {
namespace {

constexpr std::string_view kConvolution = "Input=x";
constexpr std::string_view kInterpolation =
    "OutSize=out_size SizeTensor*=size_tensor Scale=scale data_layout=data_format";
constexpr std::string_view kNorm = "data_layout=data_format";
constexpr std::string_view kPool = "ksize=kernel_size";
constexpr std::string_view kReduction =
    "dim=axis AxisTensorList*=axis AxisTensor=axis keep_dim=keepdim out_dtype=dtype";
constexpr std::string_view kRegions = "ROIs=boxes RoisNum=boxes_num";
constexpr std::string_view kShape = "ShapeTensorList*=shape ShapeTensor=shape ValueTensor=value";
constexpr std::string_view kSlice =
    "Input=x StartsTensorList*=starts StartsTensor=starts EndsTensorList*=ends EndsTensor=ends "
    "StridesTensorList*=strides StridesTensor=strides StepsTensorList*=steps ValueTensor=value";

constexpr OldOp kOps[] = {
    {"affine_grid", "", "OutputShape=output_shape", "Output"},
    {"arg_max", "argmax"},
    {"arg_min", "argmin"},
    {"argsort", "", "", "Out Indices"},
    {"atan2", "", "X1=x X2=y"},
    {"batch_norm", "batch_norm_", "data_layout=data_format MomentumTensor=momentum", "Y"},
    {"bicubic_interp_v2", "bicubic_interp", kInterpolation},
    {"bilinear_interp", "", kInterpolation},
    {"bilinear_interp_v2", "bilinear_interp", kInterpolation},
    {"box_coder", "", "PriorBox=prior_box PriorBoxVar=prior_box_var TargetBox=target_box",
     "OutputBox"},
    {"brelu", "hardtanh"},
    {"broadcast_tensors", "", "X*=x", "Out*"},
    {"cast", "", "out_dtype=dtype"},
    {"concat", "", "X*=x AxisTensor=axis"},
    {"conv2d", "", kConvolution, "Output"},
    {"conv2d_transpose", "", kConvolution, "Output"},
    {"conv3d", "", kConvolution, "Output"},
    {"conv3d_transpose", "", kConvolution, "Output"},
    {"deformable_conv", "", kConvolution, "Output"},
    {"deformable_conv_v1", "deformable_conv", kConvolution, "Output"},
    {"depthwise_conv2d", "", kConvolution, "Output"},
    {"depthwise_conv2d_transpose", "", kConvolution, "Output"},
    {"distribute_fpn_proposals", "", "FpnRois=fpn_rois RoisNum=rois_num",
     "MultiFpnRois* MultiLevelRoIsNum* RestoreIndex"},
    {"dropout", "", "dropout_prob=p dropout_implementation=mode Seed=seed_tensor"},
    {"einsum", "", "Operands*=x"},
    {"elementwise_add", "add"},
    {"elementwise_div", "divide"},
    {"elementwise_floordiv", "floor_divide"},
    {"elementwise_fmax", "fmax"},
    {"elementwise_fmin", "fmin"},
    {"elementwise_max", "maximum"},
    {"elementwise_min", "minimum"},
    {"elementwise_mod", "remainder"},
    {"elementwise_mul", "multiply"},
    {"elementwise_sub", "subtract"},
    {"expand_as_v2", "expand_as"},
    {"expand_v2", "expand", "expand_shapes_tensor*=shape Shape=shape"},
    {"fill_any_like", "full_like"},
    {"fill_constant", "full", kShape},
    {"fill_constant_batch_size_like", "full_batch_size_like"},
    {"flatten_contiguous_range", "flatten"},
    {"frobenius_norm", "", kReduction},
    {"gaussian_random", "gaussian", kShape},
    {"generate_proposals_v2", "generate_proposals",
     "BboxDeltas=bbox_deltas ImShape=im_shape pre_nms_topN=pre_nms_top_n "
     "post_nms_topN=post_nms_top_n",
     "RpnRois RpnRoiProbs RpnRoisNum"},
    {"grid_sampler", "grid_sample", "", "Output"},
    {"group_norm", "", kNorm, "Y"},
    {"hard_shrink", "hardshrink"},
    {"hard_sigmoid", "hardsigmoid"},
    {"hard_swish", "hardswish"},
    {"increment", "", "step=value"},
    {"index_add", "", "AddValue=value"},
    {"index_put", "", "indices*=indices", "out"},
    {"index_select", "", "dim=axis"},
    {"instance_norm", "", "", "Y"},
    {"isfinite_v2", "isfinite"},
    {"isinf_v2", "isinf"},
    {"isnan_v2", "isnan"},
    {"layer_norm", "", "", "Y"},
    {"leaky_relu", "", "alpha=negative_slope"},
    {"linear_interp_v2", "linear_interp", kInterpolation},
    {"lod_array_length", "array_length", "X=array"},
    {"lookup_table_v2", "embedding", "Ids=x W=weight is_sparse=sparse"},
    {"masked_select", "", "", "Y"},
    {"matmul_v2", "matmul", "trans_x=transpose_x trans_y=transpose_y"},
    {"matrix_nms", "", "", "Out Index RoisNum"},
    {"max_pool2d_with_index", "", kPool, "Out Mask"},
    {"meshgrid", "", "X*=x", "Out*"},
    {"mish", "", "threshold=lambda"},
    {"multiclass_nms3", "", "RoisNum=rois_num", "Out Index NmsRoisNum"},
    {"nearest_interp", "", kInterpolation},
    {"nearest_interp_v2", "nearest_interp", kInterpolation},
    {"nms", "", "Boxes=x iou_threshold=threshold", "KeepBoxesIdxs"},
    {"one_hot_v2", "one_hot", "depth=num_classes depth_tensor=num_classes"},
    {"pad3d", "", "value=pad_value"},
    {"pool2d", "", kPool},
    {"pool3d", "", kPool},
    {"pow", "", "factor=y FactorTensor=y"},
    {"prior_box", "", "", "Boxes Variances"},
    {"put_along_axis", "", "Input=x", "Result"},
    {"range", "arange"},
    {"read_from_array", "array_read", "X=array"},
    {"reduce_all", "all", kReduction},
    {"reduce_amax", "amax", kReduction},
    {"reduce_amin", "amin", kReduction},
    {"reduce_any", "any", kReduction},
    {"reduce_max", "max", kReduction},
    {"reduce_mean", "mean", kReduction},
    {"reduce_min", "min", kReduction},
    {"reduce_prod", "prod", kReduction},
    {"reduce_sum", "sum", kReduction},
    {"repeat_interleave", "", "RepeatsTensor=repeats dim=axis"},
    {"reshape2", "reshape", "Shape=shape ShapeTensor*=shape"},
    {"rnn", "", "Input=x PreState*=states WeightList*=weights SequenceLength=sequence_length",
     "Out - State*"},
    {"roi_align", "", kRegions},
    {"roi_pool", "", kRegions},
    {"roll", "", "ShiftsTensor=shifts"},
    {"scale", "", "ScaleTensor=scale"},
    {"scatter", "", "Ids=index"},
    {"select_input", "", "X*=x"},
    {"set_value", "", kSlice},
    {"shape", "", "Input=x"},
    {"size", "numel", "Input=x"},
    {"slice", "", kSlice},
    {"softshrink", "", "lambda=threshold"},
    {"split", "", "SectionsTensorList*=sections AxisTensor=axis", "Out*"},
    {"squeeze2", "squeeze", "axes=axis"},
    {"stack", "", "X*=x", "Y"},
    {"strided_slice", "", kSlice},
    {"sum", "add_n", "X*=x"},
    {"sync_batch_norm", "batch_norm_", kNorm, "Y"},
    {"take_along_axis", "", "Input=x", "Result"},
    {"tensor_array_to_tensor", "array_to_tensor", "X=array", "Out OutIndex"},
    {"tile", "", "repeat_times_tensor*=repeat_times RepeatTimes=repeat_times"},
    {"top_k_v2", "topk", "", "Out Indices"},
    {"transpose2", "transpose", "axis=perm"},
    {"tril_triu", "tril"},
    {"trilinear_interp_v2", "trilinear_interp", kInterpolation},
    {"unbind", "", "", "Out*"},
    {"unfold", "", "", "Y"},
    {"uniform_random", "uniform", kShape},
    {"unique", "", "", "Out Indices Index Counts"},
    {"unpool", "", "paddings=padding"},
    {"unsqueeze2", "unsqueeze", "axes=axis AxesTensor=axis AxesTensorList*=axis"},
    {"unstack", "", "", "Y*"},
    {"where_index", "nonzero", "Condition=x"},
    {"write_to_array", "array_write_", "", "-"},
    {"yolo_box", "", "ImgSize=img_size", "Boxes Scores"},
};
static_assert(std::ranges::is_sorted(kOps, {}, &OldOp::name));

}  // namespace

OldOp find_old_op(std::string_view name) {
  const OldOp* found = std::ranges::lower_bound(kOps, name, {}, &OldOp::name);
  OldOp op = found != std::end(kOps) && found->name == name ? *found : OldOp{name};
  if (op.new_name.empty()) op.new_name = name;
  return op;
}

}  // namespace oarlock::program::paddle_format
