"""Valid calls of every public function and method."""

import dataclasses
import functools
import inspect

import numpy as np

import oarlock
from op_table import all_rows, checks, samples
from support.public_names import exports_of, is_function

from . import MOST_STORED, Call, T, call, function_named, map_tensors, tensors_in

# These change the process, use files or take no data.
NO_OPS = {
    *("install_as_paddle", "enable_static", "disable_static", "disable_signal_handler", "summary"),
    *("set_device", "set_default_dtype", "set_flags", "set_num_threads", "no_grad", "enable_grad"),
    *("save", "load", "save_safetensors", "load_safetensors", "Tensor.cuda", "grad"),
    *("vision.ops.read_file", "vision.ops.decode_jpeg"),
    # Only a sparse tensor has these, by a type of its own.
    *(f"Tensor.{name}" for name in ("indices", "crows", "cols", "nnz", "coalesce", "is_coalesced")),
    *("set_printoptions", "Tensor.pin_memory", "flops"),
    *(f"Tensor.__{name}__" for name in ("new", "getattribute", "setattr", "delattr", "delitem")),
}

X = T((2, 3))
ONE = T((1,), "int64", (1,))
ROWS = T((2, 3), layout="row_sparse")
COO = T((2, 3), layout="coo")
INDEX = T((2,), "int64", (1, 0))
CHANCES = T((2, 3), values=(0.25, 0.5, 1))
NEIGHBORS, STARTS = T((3,), "int64", (1, 5, 0)), T((3,), "int64", (0, 2, 3))
KEYS = [1, slice(0, 2, 1), (0, slice(1, None, -1)), (..., None, 1), INDEX, (INDEX, INDEX), [0, 1]]
KEYS += [T((2, 3), "bool", (1, 0))]
ROUTES, BOUNDS, HEADS = T((2, 1), "int32", (1, 0)), T((3,), "int32", (0, 1, 3)), T((3, 2, 4))
WITHOUT_ROWS = [
    *(call(name, [2, 3]) for name in ("rand", "randn", "uniform")),
    call("randint", 0, 5, [2, 3]),
    call("randperm", 5),
    call("normal", 0.0, 1.0, [2, 3]),
    call("normal", X, CHANCES),
    call("bernoulli", CHANCES),
    call("multinomial", CHANCES, 2),
    call("multinomial", CHANCES, 2, True),
    call("standard_normal", [2, 3]),
    call("log_normal", 0.0, 1.0, [2, 3]),
    call("randint_like", X, 0, 5),
    call("poisson", CHANCES),
    call("standard_gamma", CHANCES),
    call("binomial", T((3,), "int64", (0, 5, 90)), CHANCES),
    call("bernoulli_", X, CHANCES),
    call("cauchy_", X, X, 2.0),
    call("geometric_", X, CHANCES),
    call("Tensor.uniform_", X, -1.0, 1.0, 3),
    call("Tensor.random_", X, 2, 9),
    call("geometric.sample_neighbors", NEIGHBORS, STARTS, INDEX, 1, NEIGHBORS, True),
    call(
        "geometric.weighted_sample_neighbors", NEIGHBORS, STARTS, T((3,), values=(1, 2)), INDEX, 1
    ),
    call("audio.functional.compute_fbank_matrix", 8000, 16, 4, 10.0, 3000.0),
    call("audio.functional.create_dct", 3, 4),
    call("audio.functional.fft_frequencies", 8000, 16),
    call("audio.functional.mel_frequencies", 4, 10.0, 3000.0),
    call("audio.functional.get_window", "hann", 8),
    call("audio.functional.get_window", ("tukey", 0.3), 8, False),
    call("geometric.reindex_graph", INDEX, NEIGHBORS, T((2,), "int32", (2, 1))),
    call("geometric.reindex_heter_graph", INDEX, [NEIGHBORS], [T((2,), "int32", (2, 1))]),
    call("nn.functional.gumbel_softmax", X, 0.5, True),
    call("nn.functional.class_center_sample", INDEX, 5, 3),
    call(
        "nn.functional.adaptive_log_softmax_with_loss",
        X,
        INDEX,
        T((3, 2)),
        [[T((3, 1)), T((1, 2))]],
        [1, 3],
    ),
    call("Tensor.top_p_sampling", CHANCES, T((2,), values=(0.5, 0.9))),
    call("incubate.graph_send_recv", X, INDEX, INDEX),
    call("nn.functional.moe_permute", X, None, ROUTES, T((2, 1)), 2, [1, 1], 1),
    call(
        "nn.functional.moe_unpermute", X, T((2, 2), "int32", (-1, 1, 0, -1)), ROUTES, T((2,)), 2, 2
    ),
    call("nn.functional.flash_attention_v3_varlen", HEADS, HEADS, HEADS, BOUNDS, BOUNDS, 2, 2),
    call("nn.functional.flash_attn_varlen_qkvpacked", T((4, 3, 2, 4)), BOUNDS, BOUNDS, 2, 2, 0.5),
    call("seed", 1),
    call("set_rng_state", oarlock.get_rng_state()),
    call("set_cuda_rng_state", []),
    call("to_tensor", [[1, 2], [3, 4]]),
    call("to_tensor", X, "float64"),
    call("from_dlpack", INDEX),
    call("to_dlpack", INDEX),
    call("Tensor.requires_grad_", X, False),
    call("create_parameter", [2, 3], "float32"),
    call("Tensor.values", ROWS),
    call("Tensor.rows", ROWS),
    call("Tensor.to_sparse_coo", X, 1),
    call("sparse.pca_lowrank", COO, 2),
    call("sparse.is_same_shape", COO, X),
    call("get_flags", ["FLAGS_v"]),
    call("is_compiled_with_custom_device", "none"),
    call("Tensor.backward", X, X),
    call("Tensor.register_hook", X, abs),
    call("Tensor.to", X, "float64"),
    call("Tensor.item", X, 1),
    call("Tensor.item", X, 1, 2),
    call("Tensor.fill_", X, 2),
    call("Tensor.fill_diagonal_", X, 2, 1, True),
    call("Tensor.fill_diagonal_tensor", X, T((2,)), 1),
    call("Tensor.fill_diagonal_tensor_", X, T((2,)), 1),
    call("Tensor.new_full", X, [2, 3], 1),
    *(call(f"Tensor.new_{name}", X, [2, 3]) for name in ("empty", "zeros", "ones")),
    call("Tensor.split_with_sizes", X, [1, 2], 1),
    call("Tensor.repeat", X, [2, 1]),
    call("Tensor.resize_", X, [4, 2]),
    call("Tensor.set_", X, X, [2, 2], [1, 2], 4),
    call("Tensor.apply", INDEX, abs),
    call("Tensor.apply_", INDEX, abs),
    call("Tensor.get_selected_rows", ROWS),
    call("Tensor.create_tensor", "float32"),
    call("Tensor.stride", X, 1),
    call("transpose_", X, [1, 0]),
    call("where_", T((2, 3), "bool", (1, 0)), X, X),
    call("from_numpy", np.ones(3)),
    call("broadcast_shape", [2, 1], [3]),
    call("broadcast_shapes", [2, 1], [3], []),
    call("finfo", "float32"),
    call("iinfo", "int8"),
    call("Tensor.__format__", ONE, "d"),
    call("Tensor.__index__", T((), "int64", (1,))),
    call("Tensor.__deepcopy__", X, {}),
    call("Tensor.__matmul__", X, T((3, 2))),
    call("Tensor.__rmatmul__", T((3, 2)), X),
    *(call("Tensor.__getitem__", X, key) for key in KEYS),
    *(call("Tensor.__setitem__", X, key, value) for key in KEYS for value in (2, T((1,)))),
]


def public_names():
    """Every function of a namespace that has rows, once, and each method that is no function."""
    found = {}
    owners = {row.function.rpartition(".")[0] for row in all_rows()} - {"", "Tensor", "_C"}
    for path in ("", *(f"{owner}." for owner in sorted(owners | {"linalg"})), "Tensor."):
        owner = function_named(path[:-1]) if path else oarlock
        for name, value in (vars if path == "Tensor." else exports_of)(owner).items():
            is_public = name.endswith("__") if name.startswith("_") else True
            if is_public and is_function(value):
                found.setdefault(value, path + name)
    return [name for name in found.values() if name not in NO_OPS | {"__getattr__"}]


@functools.cache
def parameters_of(name):
    try:
        return inspect.signature(function_named(name)).parameters
    except ValueError:
        return {}


def described(x):
    if x.is_sparse():
        layout = "csr" if x.is_sparse_csr() else "coo"
        return dataclasses.replace(described(x.to_dense()), layout=layout)
    values = samples.to_array(x).ravel()
    values = values.round(2) if values.dtype.kind in "fc" else values
    return T(tuple(x.shape), samples.dtype_of(x), tuple(values[:24].tolist()))


class Spy:
    """Stands for the package in a row, and notes the calls that the row makes through it."""

    def __init__(self, calls, path=""):
        self._calls, self._path = calls, path

    def __getattr__(self, name):
        path = self._path + name
        value = function_named(path)
        if inspect.ismodule(value):
            return Spy(self._calls, path + ".")
        if not callable(value) or isinstance(value, type):
            return value

        def noted(*args, **kwargs):
            made = Call(path, *map_tensors(described, (args, kwargs), oarlock.Tensor))
            result = value(*args, **kwargs)
            self._calls.append((made, tensors_in((args, kwargs), oarlock.Tensor), result))
            return result

        return noted


def calls_of(row):
    """A call keeps its row if it is all that the row does."""
    calls, dtype = [], checks.usual_dtype(row)
    inputs = [samples.place(oarlock, sample) for sample in samples.draw(row, dtype)]
    answer = row(Spy(calls), *inputs or [dtype])
    for made, tensors, result in calls:
        is_whole = len(calls) == 1 and result is answer
        has_inputs = inputs and [*map(id, tensors)] == [*map(id, inputs)]
        yield dataclasses.replace(made, row=row) if is_whole and has_inputs else made


def instantiate(made):
    """The arguments with tensors in them, and the leaves that those come from."""
    leaves = []

    def make(spec):
        leaves.append(x := spec.tensor())
        is_written = len(leaves) == 1 and made.name.endswith(("_", "increment"))
        return x.clone() if is_written and spec.count <= MOST_STORED else x

    return *map_tensors(make, (made.args, made.kwargs)), leaves


def is_valid(made):
    args, kwargs, _ = instantiate(made)
    try:
        return function_named(made.name)(*args, **kwargs) is not NotImplemented
    except Exception:
        return False


@functools.cache
def _known_calls():
    known = {}
    for made in [*(made for row in all_rows() for made in calls_of(row)), *WITHOUT_ROWS]:
        known.setdefault(function_named(made.name), []).append(made)
    return known


def seeds_of(name):
    """From the rows, also those of an in-place method's function; or else the plainest calls."""
    known, plain = _known_calls(), name.rpartition(".")[2].removesuffix("_")
    found = [dataclasses.replace(c, name=name) for c in known.get(function_named(name), [])]
    for owner in (oarlock, oarlock.nn.functional) if name.endswith("_") else ():
        found += [Call(name, c.args, c.kwargs) for c in known.get(getattr(owner, plain, 0), [])]
    guesses = [(), (X,), (ONE,), (X, X), (INDEX, INDEX), (X, np.float32(2)), (X, "int32")]
    return [*filter(is_valid, found)] or [*filter(is_valid, (call(name, *a) for a in guesses))]
