"""Decoding, fused functions, nests, and `fleet` in one process."""

import paddle
from paddle import nn
from paddle.distributed import fleet

from . import attempt, constant, sample
from .sequences import _filled, _flat


def _floats(*shape, seed=0):
    return constant(sample(*shape, seed=seed), "float32")


def beam_search():
    for label, cell in {"GRU": nn.GRUCell(4, 5), "LSTM": nn.LSTMCell(4, 5)}.items():
        parts = _filled(nn.LayerList([cell, nn.Embedding(6, 4), nn.Linear(5, 6)]))
        start = _floats(3, 5) if label == "GRU" else (_floats(3, 5), _floats(3, 5, seed=1))
        for end in range(1, 4):
            decoder = nn.BeamSearchDecoder(cell, 0, end, 3, parts[1], parts[2])
            results = nn.dynamic_decode(decoder, start, 5, end == 2, return_length=True)
            yield f"{label} {end}", _flat(results)
    yield "tiled", nn.BeamSearchDecoder.tile_beam_merge_with_batch(_floats(2, 3), 2)


def own_decoder():
    class Countdown(nn.decode.Decoder):
        def initialize(self, inits):
            return inits, inits.unsqueeze(1), inits <= 0

        def step(self, time, inputs, states, by):
            return inputs + time.astype("float32"), states - by, inputs - by, inputs == by

    start = constant([1, 3, 2], "float32")
    yield "plain", nn.dynamic_decode(Countdown(), start, return_length=True, by=1)
    yield "imputed", attempt(nn.dynamic_decode, Countdown(), start, impute_finished=True, by=1)
    yield "cut", nn.dynamic_decode(Countdown(), start, 1, True, by=1)


def fused_norms():
    fused = paddle.incubate.nn.functional
    x, weight, bias = _floats(2, 3, 4), _floats(4, seed=1), _floats(4, seed=2)
    yield "rms", fused.fused_rms_norm(x, weight, None, 0.1, 2, bias)[0]
    yield "layer", fused.fused_layer_norm(x, weight, bias, 0.1, 0.5, 2, bias, x * x)
    yield "sum", fused.fused_layer_norm(x, None, None, 0.1, 0.5, 2, bias, x * x)[0]


def flash_attention():
    attend = nn.functional.flash_attention.flash_attention
    q, k, v = _floats(2, 3, 2, 4), _floats(2, 5, 2, 4, seed=1), _floats(2, 5, 2, 4, seed=2)
    yield "weights", attend(q, k, v, return_softmax=True)
    yield "fewer queries", attend(q, k, v, causal=True)
    yield "causal weights", attend(k, k, v, causal=True, return_softmax=True)


def nests():
    utils = paddle.utils
    nest = {"b": 1, "a": (2, None, [3]), "c": {10: "xy", 2: 4}}
    yield "flatten", utils.flatten(nest)
    yield "pack", repr(utils.pack_sequence_as(nest, list(range(6))))
    yield "map", repr(utils.map_structure(lambda a, b: a + b, [1, (2,)], [3, [4]]))
    yield "too few", attempt(utils.pack_sequence_as, [1, 2], [1])


def topology():
    grid = fleet.CommunicateTopology(["data", "pipe", "model"], [2, 3, 2])
    yield "lists", [grid.get_comm_list(axis) for axis in grid.get_hybrid_group_names()]
    yield "ranks", [grid.get_rank(data=1, pipe=1, model=0), grid.get_rank_from_stage(7, pipe=2)]
    yield "places", [list(grid.get_coord(9)), grid.get_axis_list("pipe", 1), grid.world_size()]
