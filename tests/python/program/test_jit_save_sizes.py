"""Saved programs compute with sizes as their source does, at sizes that saving never tried."""

import logging

import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn
from oarlock.static import InputSpec
from support.saving import ROWS, assert_same, round_trip

IMAGES = InputSpec([None, 2, None, None])


def unpacked(x):
    n, c, h, w = paddle.shape(x)
    return x.reshape([n, c, h * w])


def sizes(x):
    return paddle.shape(x)[2:]


FUNCTIONS = {
    "len": lambda x: x[: len(x) // 2] / len(x) ** 2 + paddle.ones([len(x[0, 0].T)]),
    "round": lambda x: x[:, :, : round(x.shape[2] / 2), : round(x.shape[3] * 0.7)],
    "unpacked": unpacked,
    "reshape": lambda x: x.reshape([paddle.shape(x)[0], -1]).reshape(paddle.shape(x)),
    "full": lambda x: paddle.full(paddle.shape(x)[2:], paddle.shape(x)[0], "float32"),
    "arange": lambda x: paddle.arange(paddle.shape(x)[-1]),
    "linspace": lambda x: paddle.linspace(0, 1, paddle.shape(x)[2]),
    "eye": lambda x: paddle.eye(paddle.shape(x)[2], paddle.shape(x)[3]),
    "subscript": lambda x: x[:, :, : paddle.shape(x)[2] // 2],
    "slice": lambda x: paddle.slice(x, [2], [0], [paddle.shape(x)[2] - 1]),
    "expand": lambda x: x[:1].expand([paddle.shape(x)[0] * 2, -1, -1, -1]),
    "tile": lambda x: x[:1].tile([paddle.shape(x)[0], 1, 1, 1]),
    "split": lambda x: x.split([paddle.shape(x)[2] - 1, 1], 2),
    "roll": lambda x: x.roll(paddle.shape(x)[2] // 2, 2),
    "topk": lambda x: tuple(x.topk(paddle.shape(x)[3] // 2 + 1)),
    "pool": lambda x: F.adaptive_avg_pool2d(x[:, :, 1:], paddle.shape(x)[2:]),
    "interpolate": lambda x: F.interpolate(x[:, :, ::2], sizes(x), mode="bilinear"),
    "interpolate a list": lambda x: F.interpolate(x, [sizes(x)[0] * 2, x.shape[3] + 1]),
    "scale": lambda x: F.interpolate(x, scale_factor=32 / x.shape[2]),
    "scale tensor": lambda x: F.interpolate(x, scale_factor=sizes(x).astype("float32") / 4),
    "pad": lambda x: F.pad(x, paddle.shape(x).astype("int32")),
    "pad to a multiple": lambda x: F.pad(x, paddle.to_tensor([0, -x.shape[3] % 7, 0, sizes(x)[0]])),
    "fold": lambda x: F.fold(F.unfold(x, 2), sizes(x), 2),
    "to_tensor": lambda x: [paddle.to_tensor(n) for n in (x.shape, len(x), [[len(x) / 3, 1]])],
    "Tensor": lambda x: (paddle.Tensor([len(x), 2]), paddle.Tensor(len(x)).shape[0] * x),
    "index list": lambda x: x[:, :, [0, x.shape[2] - 1, x[0, 0, :, 0].argmax()]],
    "item": lambda x: x.reshape([paddle.shape(x)[0].item(), int(paddle.shape(x)[1]), -1]),
    "tolist": lambda x: x.reshape([*paddle.shape(x).tolist()[:2], -1]),
    "range": lambda x: sum(x[:, i] for i in range(paddle.shape(x)[1])),
    "assign": lambda x: (paddle.assign([sizes(x)[0], len(x)]), paddle.assign(len(x) / 3)),
    "squeeze": lambda x: x[:, :1].squeeze(1) * x[:, :1].squeeze(1).shape[-1],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_sizes_are_traced(tmp_path, name):
    function = FUNCTIONS[name]
    loaded = round_trip(tmp_path, function, IMAGES)
    for shape in ([1, 2, 7, 4], [11, 2, 9, 45]):
        x = paddle.randn(shape)
        assert_same(loaded(x), function(x))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_type_of_anything_but_a_size_may_be_asked(tmp_path, name):
    def function(x):
        assert type(x) is paddle.Tensor
        return FUNCTIONS[name](x), F.dropout(x), x.sum() / x.size, len(x)

    x = paddle.randn([3, 2, 7, 4])
    assert_same(round_trip(tmp_path, function, IMAGES)(x)[0], function(x)[0])


def test_the_type_of_a_size_is_refused(tmp_path):
    with pytest.raises(RuntimeError, match=r"type of a size.*\n.*type\(len\(x\)\) is int"):
        round_trip(tmp_path, lambda x: x * (1 + (type(len(x)) is int)), ROWS)


def test_a_size_that_is_kept_while_it_is_reported_is_refused(tmp_path):
    class Notes:
        def info(self, rows):
            self.rows = rows

    def noted(x):
        notes = Notes()
        notes.info(int(x.shape[0]))
        return x * (notes.rows > 99)

    def printed(x):
        print(rows := int(x.shape[0]))
        return x * (rows > 99)

    for function in (noted, printed):
        with pytest.raises(RuntimeError, match="plain number of a size"):
            round_trip(tmp_path, function, ROWS)


def test_two_lengths_stay_apart(tmp_path):
    def function(x, y):
        rows, others = len(x), len(y)
        return x.sum() / rows + y.sum() / others

    x, y = paddle.randn([2, 4]), paddle.randn([9, 4])
    assert_same(round_trip(tmp_path, function, ROWS, ROWS)(x, y), function(x, y))


def test_a_size_among_the_results_is_a_tensor(tmp_path):
    loaded = round_trip(tmp_path, lambda x: {"shape": x.shape, "half": len(x) / 2}, ROWS)
    got = loaded(paddle.ones([7, 4]))
    assert [n.item() for n in got["shape"]] == [7, 4] and got["half"].item() == 3.5


def test_sizes_may_be_printed(tmp_path, capsys):
    def function(x):
        print(
            f"rows: {x.shape[0]:3d}",
            x.shape,
        )
        logging.getLogger().warning("%d rows", len(x))
        return x + 1

    x = paddle.ones([70, 4])
    assert_same(round_trip(tmp_path, function, ROWS)(x), x + 1)
    assert "rows:   2 [2, 4]" in capsys.readouterr().out


def test_the_rank_after_a_squeeze_is_checked(tmp_path):
    def function(x):
        rows = x[x[:, 0] < 9].squeeze()
        return rows / rows.shape[0]

    loaded, x = round_trip(tmp_path, function, InputSpec([3, 4])), paddle.ones([3, 4])
    assert_same(loaded(x), function(x))
    x[1:] = 10
    with pytest.raises(ValueError, match="but 1 == 2 is false"):
        loaded(x)


def lenet():
    layers = [nn.Conv2D(3, 4, 5), nn.MaxPool2D(2), nn.Conv2D(4, 4, 5), nn.MaxPool2D(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64, 2))


class Pair(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(7, 2), nn.Linear(13, 2)

    def forward(self, x, y):
        return self.first(x) + self.second(y)


FIXED_BY_WEIGHTS = {
    "linear": (lambda: nn.Linear(3000, 2), [[9, 3000]]),
    "channels": (lambda: nn.Conv2D(7, 2, 9), [[2, 7, 13, 10]]),
    "flattened": (lenet, [[7, 3, 28, 28]]),
    "recurrent": (lambda: nn.GRU(11, 2), [[4, 9, 11]]),
    "two axes": (lambda: nn.LayerNorm([7, 9]), [[4, 7, 9]]),
    "two inputs": (Pair, [[4, 7], [4, 13]]),
}


@pytest.mark.parametrize("name", FIXED_BY_WEIGHTS)
def test_free_sizes_that_a_weight_fixes(tmp_path, name):
    make, shapes = FIXED_BY_WEIGHTS[name]
    model, inputs = make().eval(), [paddle.randn(shape) for shape in shapes]
    loaded = round_trip(tmp_path, model, *(InputSpec([None] * len(shape)) for shape in shapes))
    assert_same(loaded(*inputs), model(*inputs))


@pytest.mark.parametrize("features", [3, 11])
def test_the_other_free_sizes_still_vary(tmp_path, features):
    layer = nn.Linear(features, 2)
    with pytest.raises(RuntimeError, match="plain number of a size"):
        round_trip(tmp_path, lambda x: layer(x) / float(len(x)), InputSpec([None, None]))
