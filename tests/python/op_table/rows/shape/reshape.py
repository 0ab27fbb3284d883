import numpy as np

from op_table import ALL, LARGE, Caveat, Row, data

SHAPE = (2, 3, 4)
RANK_3 = [(0, 3, 4), LARGE]


def moved(name, reference, x=SHAPE, also=RANK_3, **kwargs):
    """A row for a function that rearranges one tensor of any dtype."""
    return Row(name, reference, [data(*x)], ALL, kwargs=kwargs, also=also)


def joined(name, reference, shapes, axis, also):
    function = name.partition("/")[0]
    return Row(
        name,
        lambda *arrays: reference(arrays, axis),
        [data(*shape) for shape in shapes],
        ALL,
        lambda P, *tensors: getattr(P, function)(list(tensors), axis=axis),
        also=also,
    )


ROWS = [
    moved("reshape", lambda x: x.reshape(-1, 3), shape=[-1, 3]),
    moved("reshape/copied_axis", lambda x: x.reshape(len(x), -1), also=[LARGE], shape=[0, -1]),
    moved("reshape/0-d", lambda x: x.reshape(()), (1, 1), [()], shape=[]),
    moved("flatten", np.ravel, also=[(), *RANK_3]),
    moved(
        "flatten/range",
        lambda x: x.reshape(len(x), x.shape[1] * x.shape[2], x.shape[3]),
        (2, 3, 4, 5),
        [(2, 0, 4, 5)],
        start_axis=1,
        stop_axis=-2,
    ),
    moved("squeeze", np.squeeze, (1, 3, 1, 2), [(), (1,), (0, 1)]),
    moved("squeeze/axes", lambda x: x[:, :, 0], (1, 3, 1, 2), [], axis=[1, -2]),
    moved("unsqueeze", lambda x: x[..., None], also=[(), *RANK_3], axis=-1),
    moved("unsqueeze/axes", lambda x: x[None, :, None], axis=[0, 2]),
    moved("transpose", lambda x: x.transpose(2, 0, 1), perm=[2, 0, 1]),
    moved("transpose/0-d", lambda x: x, (), [], perm=[]),
    Row(
        "swapaxes",
        lambda x: x.swapaxes(0, -1),
        [data(*SHAPE)],
        ALL,
        lambda P, x: P.swapaxes(x, 0, -1),
    ),
    moved("moveaxis", lambda x: np.moveaxis(x, 0, -1), source=0, destination=-1),
    moved(
        "expand",
        lambda x: np.broadcast_to(x, (2, len(x), 5)),
        (3, 1),
        [(0, 1), (9000, 1)],
        shape=[2, -1, 5],
    ),
    moved("expand/0-d", lambda x: np.broadcast_to(x, (2, 3)), (), [], shape=[2, 3]),
    moved("narrow", lambda x: x[:, 1:3], dim=1, start=1, length=2),
    moved(
        "split", lambda x: np.split(x, 2, -1), also=[(0, 4), (300, 228)], num_or_sections=2, axis=-1
    ),
    moved("split/sections", lambda x: np.split(x, [1, -1], 1), num_or_sections=[1, -1, 1], axis=1),
    moved("chunk", lambda x: np.split(x, 3, 1), also=[(0, 3)], chunks=3, axis=1),
    moved("unbind", lambda x: list(x.swapaxes(0, 1)), also=[(0, 2), (4, 3)], axis=1),
    joined(
        "concat", np.concatenate, [(2, 3), (1, 3), (4, 3)], 0, [[(2, 3), (0, 3), (1, 3)], LARGE]
    ),
    joined("concat/last", np.concatenate, [(3, 1), (3, 2)], -1, [(0, 2), (2, 0), LARGE]),
    joined("concat/channels", np.concatenate, [(2, 3, 4, 5), (2, 1, 4, 5)], 1, []),
    joined("concat/one", np.concatenate, [(2, 3)], 0, []),
    joined("stack", np.stack, [(2, 3)] * 3, 0, [(), (0, 3), LARGE]),
    joined("stack/last", np.stack, [(2, 3)] * 2, -1, [(), (0, 3), LARGE]),
    moved("tile", lambda x: np.tile(x, (2, 3)), also=[(), (0, 3), (101, 227)], repeat_times=[2, 3]),
    moved("tile/new_axis", lambda x: np.tile(x, (2, 1, 2)), (2, 3), [], repeat_times=[2, 1, 2]),
    moved("flip", lambda x: np.flip(x, (0, -1)), axis=[0, -1]),
]

CAVEATS = {
    Caveat.OWN_SIZES: ["reshape/*", "squeeze/*"],
}
