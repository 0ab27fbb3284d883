"""What Python and NumPy make of a tensor, and arguments in unusual forms."""

import inspect
import operator

import numpy as np
import paddle

from . import attempt, constant, leaf


def _assigning(name):
    """Whether the assignment is refused, or else what it leaves in the tensor."""
    new = {"name": "new", "persistable": True, "requires_grad": False, "stop_gradient": True}
    x = leaf([1, 2])
    try:
        setattr(x, name, new.get(name, constant([3, 4])))
    except AttributeError:
        return name, "refused"
    values = x.tolist(), x.grad is not None and x.grad.tolist()
    return name, name in vars(x), values, x.stop_gradient, x.persistable, x.name == "new"


def properties():
    """Each framework lists its own, so one of Paddle's that Oarlock lacks is a difference."""
    members = inspect.getmembers(paddle.Tensor, inspect.isdatadescriptor)
    names = [name for name, _ in members if not name.startswith("_") and name != "trainable"]
    yield "assigned", [_assigning(name) for name in names]
    yield (
        "no bool",
        [attempt(setattr, leaf(1), name, 1) for name in ("requires_grad", "persistable")],
    )


def shared_gradient():
    x, buffer = leaf([1, 2]), constant([5, 6])
    x.grad_ = buffer
    (x * x).sum().backward()
    yield "added", buffer.clone()
    x.clear_gradient()
    (x * x).sum().backward()
    yield "after clearing", buffer


def ufuncs():
    x, array = leaf([1, 2]), np.ones(2)
    yield (
        "refused",
        (attempt(np.exp, x), attempt(np.add, array, x), attempt(operator.iadd, array, x)),
    )
    yield "operators", (array + x, array @ x, array < x, np.float32(2) * x)
    yield "functions", (np.asarray(x), np.sum(x), np.mean([x[0], x[1]]), np.allclose(x, array))


def indices():
    table = np.arange(6).reshape(3, 2)
    for label, k in {"0-d": constant(2, "int64"), "vector": constant([2], "int64")}.items():
        uses = attempt(lambda k=k: list(range(k))), attempt(operator.getitem, "abc", k)
        yield label, (table[k], uses, np.zeros(k), paddle.zeros([k, 2]), constant(table)[:k])
    yield "other dtypes", ("abc"[constant(2)], "abc"[constant(1) > 0])
    yield "fraction", attempt(operator.index, constant(1.5))


def products():
    single, double, whole = (constant([1.5, 2], dtype) for dtype in ("float32", "float64", "int32"))
    yield "floats", (single @ double, double @ single, double.numpy() @ single, single @ whole)
    yield "integers on the left", (whole @ single, whole @ whole.astype("int64"))
    yield "inner", paddle.inner(double, double[:1])
    yield "cross", paddle.cross(constant([1, 2, 3], "float32"), constant([3, 1, 2]))
    yield "loss", paddle.nn.functional.smooth_l1_loss(single, double * 2)


def lenient_arguments():
    x = constant([1, 2, 3, 4])
    yield "floats", (x.topk(2.0)[0], paddle.linspace(0, 1, 3.0))
    yield "None", (x.sum(0, keepdim=None), paddle.to_tensor(1.0, stop_gradient=None).stop_gradient)
    yield "assign", [paddle.assign(data) for data in (1, 1.5, [[1.5]], np.float32(1))]
    yield "text", paddle.full([2], "1.5")
    yield "data", (paddle.hstack([x, x.numpy()]), paddle.vstack([x, x.numpy()]))
    yield "no positions", (x[constant([])], paddle.gather(x, constant([])))
    made = paddle.Tensor(value=np.ones(2), place=paddle.CPUPlace(), stop_gradient=False, name="a")
    yield "constructor", (made, made.name, made.stop_gradient, list(paddle.Tensor(2, 3).shape))


def integers():
    yield "mean", paddle.full([8], 2**62, "int64").mean()
    yield "range past its dtype", attempt(paddle.arange, 2**31 - 1, 2**31 + 2, dtype="int32")
