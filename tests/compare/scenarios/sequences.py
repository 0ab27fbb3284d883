"""Recurrent layers and the Transformer."""

from paddle import nn

from . import attempt, constant, leaf, sample


def _filled(layer):
    for seed, parameter in enumerate(layer.parameters()):
        parameter.set_value(sample(*parameter.shape, seed=seed).astype("float32"))
    return layer


def _input(*shape, seed=99):
    return leaf(sample(*shape, seed=seed), "float32")


def _flat(nest):
    return [x for part in nest for x in _flat(part)] if isinstance(nest, list | tuple) else [nest]


def _run(layer, x, *args, **kwargs):
    """The results, and the gradients of the input and the parameters."""
    results = _flat(_filled(layer)(x, *args, **kwargs))
    sum(result.sin().sum() for result in results).backward()
    return results, x.grad, [parameter.grad for parameter in layer.parameters()]


def _names(layer):
    return [f"{key} {x.name} {list(x.shape)}" for key, x in layer.state_dict().items()]


def stacked_rnns():
    lengths = constant([4, 2], "int64")
    for label, make in {
        "GRU": nn.GRU,
        "SimpleRNN": nn.SimpleRNN,
        "relu": lambda *args, **kwargs: nn.SimpleRNN(*args, activation="relu", **kwargs),
    }.items():
        layer = make(2, 3, 2, "bidirect")
        yield f"{label} names", (_names(layer), repr(layer), layer[1].full_name())
        yield label, _run(layer, _input(2, 4, 2), _input(4, 2, 3))
        yield f"{label} with lengths", _run(make(2, 3), _input(2, 4, 2), None, lengths)
        yield f"{label} both ways", _run(make(2, 3, 2, "bidirect"), _input(2, 4, 2), None, lengths)
        inputs = _input(2, 4, 2), _input(2, 2, 3), lengths
        values, *gradients = _run(make(2, 3, 1, "bidirect"), *inputs)
        yield f"{label} from a state", values
        yield f"{label} gradient from a state", gradients
        yield f"{label} time major", _run(make(2, 3, time_major=True), _input(4, 2, 2))
    yield "activation", attempt(nn.SimpleRNN, 2, 3, activation="gelu")


def projected_stack():
    state = nn.LSTM(3, 4, 2, proj_size=2).state_dict()
    yield "names", list(state["weight_ih_l1"].shape)


def cells():
    for kind in (nn.SimpleRNNCell, nn.GRUCell, nn.LSTMCell):
        cell, name = kind(2, 3), kind.__name__
        yield f"{name} names", (_names(cell), repr(cell), cell.state_shape)
        yield name, _run(cell, _input(4, 2))
        states = cell.get_initial_states(_input(4, 2), init_value=0.5)
        yield f"{name} with states", _run(kind(2, 3), _input(4, 2), states)
        yield f"{name} of size 0", attempt(kind, 2, 0)
    states = _input(4, 2), _input(4, 3)
    yield "projected", _run(nn.LSTMCell(2, 3, proj_size=2), _input(4, 2), states)
    yield "projected state_shape", nn.LSTMCell(2, 3, proj_size=2).state_shape
    yield "given shape", cell.get_initial_states(_input(4, 2), [3], "float64", 1, 1)


def cells_over_sequences():
    lengths = constant([4, 2], "int64")
    yield "RNN", _run(nn.RNN(nn.LSTMCell(2, 3)), _input(2, 4, 2), None, lengths)
    yield "reverse", _run(nn.RNN(nn.GRUCell(2, 3), True, True), _input(4, 2, 2), None, lengths)
    both = nn.BiRNN(nn.LSTMCell(2, 3), nn.LSTMCell(2, 3))
    yield "BiRNN", _run(both, _input(2, 4, 2), None, lengths)


def _attention(layer, x, *args, **kwargs):
    results, gradient, _ = _run(layer, x, *args, **kwargs)
    return results, gradient, layer.k_proj.weight.grad


def attention():
    allowed = sample(2, 1, 5, 3) > -0.5
    masks = {"none": None, "float": constant(sample(5, 3))}
    masks |= {dtype: constant(allowed, dtype) for dtype in ("bool", "int64")}
    for need_weights in (False, True):
        for label, mask in masks.items():
            layer = nn.MultiHeadAttention(4, 2, 0.5, 3, 2, need_weights)
            layer.eval()
            inputs = _input(2, 5, 4), _input(2, 3, 3), _input(2, 3, 2), mask
            yield f"mask {label}, weights {need_weights}", _attention(layer, *inputs)
    yield "uneven heads", attempt(nn.MultiHeadAttention, 3, 2)


def attention_caches():
    layer, x = _filled(nn.MultiHeadAttention(4, 2)), _input(2, 3, 4)
    y, cache = layer(x, cache=layer.gen_cache(x))
    yield "growing", _flat([y, layer(x[:, :1], cache=cache)])
    yield "static", _flat(layer(x[:, :1], cache=layer.gen_cache(x, x, layer.StaticCache)))


def encoder():
    for before in (False, True):
        first = nn.TransformerEncoderLayer(
            4, 2, 3, 0.0, "gelu", normalize_before=before, layer_norm_eps=1e-3
        )
        layer = nn.TransformerEncoder(first, 2, nn.LayerNorm(4) if before else None)
        yield f"names {before}", _names(layer)
        yield f"before {before}", _run(layer, _input(2, 5, 4), constant(sample(5, 5)))[:2]
        x = _input(2, 1, 4)
        yield f"cache {before}", _flat(layer(x, None, layer.gen_cache(x)))
    yield "too few attrs", attempt(nn.TransformerEncoderLayer, 4, 2, 3, bias_attr=[False])


def transformer():
    for attrs in ([False], [False, None], [None, False, None]):
        yield f"names {len(attrs)}", _names(nn.Transformer(4, 2, 2, 2, 3, bias_attr=attrs))
    for before in (False, True):
        model = nn.Transformer(4, 2, 1, 2, 3, 0.0, normalize_before=before)
        mask = model.generate_square_subsequent_mask(4)
        yield (
            f"before {before}",
            (mask, _run(model, _input(2, 5, 4), _input(2, 4, 4), None, mask)[:2]),
        )
    memory = _input(2, 5, 4)
    cache = model.decoder.gen_cache(memory)
    yield "cache", _flat(model.decoder(_input(2, 1, 4), memory, cache=cache))
    yield "zipped", [x.shape for x in _flat(model.decoder.gen_cache(memory, True))]
