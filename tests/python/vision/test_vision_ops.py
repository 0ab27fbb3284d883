"""What the op table leaves out of `vision.ops`: layers, files, long lists and odd coordinates."""

import io

import numpy as np
import pytest
from PIL import Image

import oarlock
import oarlock.nn.functional as F
from oarlock import _C_ops, _legacy_C_ops, to_tensor
from oarlock.vision import ops
from op_table.rows.vision import sampling
from support import detection
from support.detection import distinct_scores, random_boxes

WILD = [np.nan, np.inf, -np.inf, 3e38, -3e38, 1e10, -1e10]


def drawn(*shape, grad=False):
    return to_tensor(np.random.default_rng(0).uniform(-1, 1, shape), stop_gradient=not grad)


def counts(*values):
    return to_tensor(values, "int32")


def assert_all_close(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        assert result.shape == list(np.shape(wanted))
        np.testing.assert_allclose(result.numpy(), wanted, atol=1e-12)


def test_the_deformable_layer_without_offsets_is_a_convolution():
    layer = ops.DeformConv2D(4, 6, (3, 2), 2, 1, deformable_groups=2, groups=2)
    layer.bias.set_value(oarlock.arange(6.0))
    x, offset = drawn(2, 4, 5, 6).astype("float32"), oarlock.zeros([2, 24, 3, 4])
    plain = F.conv2d(x, layer.weight, None, 2, 1, groups=2)
    bias = layer.bias.reshape([6, 1, 1])
    assert oarlock.allclose(layer(x, offset), plain + bias, atol=1e-5)
    assert oarlock.allclose(layer(x, offset, offset[:, :12] + 2), 2 * plain + bias, atol=1e-5)
    assert ops.DeformConv2D(4, 6, 3, bias_attr=False).bias is None


def test_a_tap_on_the_first_padding_has_no_slope():
    """Offsets start at zero, so this decides the first steps of training."""
    offset = oarlock.zeros([1, 2, 3, 3]).requires_grad_()
    one = oarlock.ones([1, 1, 1, 1])
    ops.deform_conv2d(one, offset, one, padding=1).sum().backward()
    assert offset.grad.numpy()[0].tolist() == [[[0, 0, 0], [0, -1, 0], [0, 0, 0]]] * 2


@pytest.mark.parametrize(
    ("layer", "arguments", "reference"),
    [
        (ops.RoIAlign, (), sampling.roi_align(-1, True)),
        (ops.RoIAlign, (False,), sampling.roi_align(-1, False)),
        (ops.RoIPool, (), sampling.roi_pool),
        (ops.PSRoIPool, (), sampling.psroi_pool),
    ],
)
def test_layers_of_regions(layer, arguments, reference):
    operands = drawn(3, 12, 5, 6), to_tensor(np.array(sampling.BOXES)), counts(*sampling.COUNTS)
    result = layer(sampling.BINS, sampling.SCALE)(*operands, *arguments)
    assert_all_close([result], [reference(*(x.numpy() for x in operands))])


@pytest.mark.parametrize("pool", [ops.roi_align, ops.roi_pool, ops.psroi_pool])
class TestRegions:
    @pytest.mark.parametrize("images", [0, 2])
    def test_no_boxes(self, pool, images):
        x = drawn(images, 4, 3, 3, grad=True)
        y = pool(x, drawn(0, 4), counts(*[0] * images), 1)
        y.sum().backward()
        assert_all_close([y, x.grad], [np.zeros((0, 4, 1, 1)), np.zeros(x.shape)])

    def test_wild_boxes_give_finite_bins(self, pool):
        boxes = np.random.default_rng(0).choice([*WILD, 0, 2], (500, 4)).astype("float32")
        x = oarlock.ones([1, 4, 3, 3]).requires_grad_()
        y = pool(x, to_tensor(boxes), counts(500), 2)
        y.sum().backward()
        assert y.min() >= 0 and y.max() <= 1.001 and x.grad.isfinite().all()

    @pytest.mark.parametrize("given", [(1, 1), (4, -1), (2**31 - 1, 4)])
    def test_wrong_counts(self, pool, given):
        with pytest.raises(ValueError, match=r"given \d+ boxes, but there are 3"):
            pool(drawn(2, 4, 3, 3), drawn(3, 4), counts(*given), 2)


def test_a_box_far_larger_than_its_image_is_averaged_over_all_of_it():
    operands = drawn(1, 2, 5, 6), to_tensor(np.array([[-900.5, -4000.25, 700, 90]])), counts(1)
    expected = sampling.roi_align(-1, True)(*(x.numpy() for x in operands))
    assert expected.any()
    assert_all_close([ops.roi_align(*operands, sampling.BINS, sampling.SCALE)], [expected])


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize(
    ("padding", "expected"),
    [("zeros", [0] * 6), ("border", [3, 1] * 3), ("reflection", None)],
)
def test_wild_grid_points(mode, padding, expected):
    x = to_tensor([[[[1.0, 2, 3]]]], stop_gradient=False)
    grid = to_tensor([[[[at, 0] for at in WILD]]], stop_gradient=False)
    y = F.grid_sample(x, grid, mode, padding).flatten()
    y.sum().backward()
    assert y[0].isnan()
    assert y[1:].tolist() == expected if expected else ((y[3:] >= 1) & (y[3:] <= 3)).all()


def test_wild_offsets_read_zeros():
    offset = to_tensor([[[WILD], [WILD]]], stop_gradient=False)
    y = ops.deform_conv2d(oarlock.ones([1, 1, 1, 7]), offset, oarlock.ones([1, 1, 1, 1]))
    y.sum().backward()
    assert not y.any() and not offset.grad.any()


def test_suppression_of_a_long_list():
    boxes, scores = random_boxes(1500), distinct_scores(1500)
    expected = detection.suppress(boxes, detection.best_first(scores), 0.75)
    assert len(expected) > 300
    assert ops.nms(to_tensor(boxes), 0.75, to_tensor(scores)).tolist() == expected.tolist()
    assert ops.nms(to_tensor(boxes), 0.75, to_tensor(scores), top_k=3).tolist() == [*expected[:3]]


@pytest.mark.parametrize(
    "settings",
    [
        (0.2, 50, 20, 0.4, True, 1.0),
        (0.1, 600, 5000, 0.9, False, 0.999),
        (2.0, 5, 5, 0.5, True, 1.0),
    ],
)
def test_multiclass_nms(settings):
    boxes, scores = random_boxes(2, 700), distinct_scores(2, 3, 700)
    expected = detection.multiclass_nms(boxes, scores, *settings)
    operands = to_tensor(boxes), to_tensor(scores), None
    assert_all_close(_C_ops.multiclass_nms3(*operands, *settings, 0), expected)
    names = "score_threshold nms_top_k keep_top_k nms_threshold normalized nms_eta"
    attributes = [each for pair in zip(names.split(), settings, strict=True) for each in pair]
    assert_all_close(_legacy_C_ops.multiclass_nms3(*operands, *attributes), expected)


def test_multiclass_nms_with_a_box_for_each_class():
    near, far = [0.0, 0, 4, 4], [9.0, 9, 12, 12]
    boxes = to_tensor([[near, near], [near, far], [far, near]], "float64")
    scores = to_tensor([[0.25, 0.5], [0.75, 1], [0.5, np.nan]], "float64")
    results = _C_ops.multiclass_nms3(
        boxes, scores, counts(2, 0, 1), 0.0, -1, -1, 0.3, True, 1.0, -1
    )
    rows = [[0, 0.75, *near], [1, 0.5, *near], [1, 1, *far], [0, 0.5, *far]]
    assert_all_close(results, [rows, [[2], [1], [3], [4]], [3, 0, 1]])


@pytest.mark.parametrize(("images", "boxes"), [(0, 5), (2, 0)])
def test_nothing_to_detect(images, boxes):
    operands = drawn(images, boxes, 4), drawn(images, 3, boxes)
    rows, index, none = np.zeros((0, 6)), np.zeros((0, 1)), np.zeros(images)
    results = _C_ops.multiclass_nms3(*operands, None, 0.0, 9, 9, 0.3, True, 1.0, 0)
    assert_all_close(results, [rows, index, none])
    assert_all_close(ops.matrix_nms(*operands, 0, 0, 9, 9, return_index=True), [rows, none, index])
    assert ops.nms(drawn(0, 4), 0.3, drawn(0), counts(), [0]).shape == [0]
    levels, restore, per_level = ops.distribute_fpn_proposals(
        drawn(0, 4), 2, 2, 4, 224, rois_num=counts(*[0] * images)
    )
    assert_all_close([*levels, restore, *per_level], [np.zeros((0, 4)), index, none])


def test_an_image_without_a_proposal_gets_one_of_zeros():
    anchors = to_tensor([[1.0, 1, 5, 5]])
    scores = to_tensor([0.5, np.nan, 0.25]).reshape([3, 1, 1, 1])
    sizes = to_tensor([[9.0, 9], [9, 9], [2, 2]])
    operands = scores, oarlock.zeros([3, 4, 1, 1]), sizes, anchors, anchors
    expected = [[[1, 1, 5, 5], [0] * 4, [0] * 4], [[0.5], [0], [0]], [1, 1, 1]]
    assert_all_close(ops.generate_proposals(*operands, min_size=2, return_rois_num=True), expected)
    attributes = "min_size", 2.0, "pre_nms_topN", 5, "pixel_offset", False
    assert_all_close(_legacy_C_ops.generate_proposals_v2(*operands, *attributes), expected)


def test_the_legacy_ops_order_their_arguments_and_results():
    boxes, scores = to_tensor(random_boxes(6)), to_tensor(distinct_scores(1, 2, 6))
    rows, number, index = ops.matrix_nms(boxes[None], scores, 0.1, 0, 5, 3, return_index=True)
    attributes = "score_threshold", 0.1, "nms_top_k", 5, "keep_top_k", 3
    results = _legacy_C_ops.matrix_nms(boxes[None], scores, *attributes)
    assert_all_close(results, [rows.numpy(), index.numpy(), number.numpy()])
    codes = _legacy_C_ops.box_coder(boxes, None, boxes[:2], "variance", [2.0] * 4)
    assert_all_close([codes], [detection.encoded(boxes.numpy(), boxes.numpy()[:2, None]) / 2])
    attributes = "min_level", 2, "max_level", 3, "refer_level", 3, "refer_scale", 8
    pair = to_tensor([[0.0, 0, 7, 7], [0, 0, 6, 6]])
    _, restore, _ = _legacy_C_ops.distribute_fpn_proposals(pair, counts(2), 2, 2, *attributes)
    assert restore.tolist() == [[1], [0]]


def test_the_legacy_anchors():
    attributes = "anchor_sizes", [32.0], "aspect_ratios", [0.25], "variances", [1.0, 2, 3, 4]
    results = _legacy_C_ops.anchor_generator(drawn(1, 1, 1, 2), *attributes)
    anchors = [[[[-24, 0, 39, 15]], [[-8, 0, 55, 15]]]]
    assert_all_close(results, [anchors, [[[[1, 2, 3, 4]]] * 2]])


@pytest.mark.parametrize("truths", [0, 2])
def test_the_yolo_loss_of_an_image_without_boxes(truths):
    x = drawn(2, 7, 3, 3)
    padding = oarlock.zeros([2, truths, 4], "float64"), oarlock.zeros([2, truths], "int32")
    loss = ops.yolo_loss(x, *padding, [4, 4], [0], 2, 0.5, 8)
    assert_all_close([loss], [np.logaddexp(0, x.numpy()[:, 4]).sum((1, 2))])


@pytest.mark.parametrize(
    ("stored", "mode", "expected"),
    [
        ("RGB", "unchanged", [200, 100, 50]),
        ("RGB", "gray", [124]),
        ("L", "unchanged", [124]),
        ("L", "rgb", [124] * 3),
    ],
)
def test_a_jpeg_file(tmp_path, stored, mode, expected):
    path = tmp_path / "plain.jpg"
    Image.new("RGB", (5, 3), (200, 100, 50)).convert(stored).save(path, quality=100)
    content = ops.read_file(str(path))
    assert bytes(content.tolist()) == path.read_bytes()
    image = ops.decode_jpeg(content, mode)
    assert (image.shape, image.dtype) == ([len(expected), 3, 5], oarlock.uint8)
    assert abs(image.numpy().T - expected).max() <= 1


def test_what_is_no_jpeg_is_refused():
    Image.new("L", (2, 2)).save(png := io.BytesIO(), "PNG")
    content = to_tensor(list(png.getvalue()), "uint8")
    with pytest.raises(ValueError, match="no JPEG image"):
        ops.decode_jpeg(content)
    with pytest.raises(ValueError, match="mode 'bgr'"):
        ops.decode_jpeg(content, "bgr")
    with pytest.raises(TypeError, match="uint8 vector"):
        ops.decode_jpeg(content.astype("int32"))


@pytest.mark.parametrize("padding", ["border", "reflection"])
def test_a_constant_image_has_no_slope_at_its_edges(padding):
    grid = to_tensor([[[[1.0, 0], [-1, 1], [1, 1]]]], stop_gradient=False)
    F.grid_sample(oarlock.ones([1, 1, 3, 3]), grid, padding_mode=padding).sum().backward()
    assert not grid.grad.numpy().any()


def test_categories_may_be_floats():
    boxes, scores = to_tensor([[0.0, 0, 1, 1]] * 4), to_tensor([4.0, 3, 2, 1])
    assert ops.nms(boxes, 0.5, scores, to_tensor([1.5, 0, 0, 1]), [0, 1]).tolist() == [1, 3]


def test_boxes_are_decoded_in_float32_under_autocast(set_flags):
    set_flags(amp_on_cpu=True)
    priors = to_tensor([[1001.25, 3, 1033, 40]])
    codes = oarlock.zeros([1, 1, 4], "bfloat16")
    with oarlock.amp.auto_cast(dtype="bfloat16"):
        boxes = ops.box_coder(priors, None, codes, "decode_center_size")
    assert boxes.tolist() == [priors.tolist()]
