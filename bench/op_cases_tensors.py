"""Cases of the sweep for sorting, selecting, rearranging and short formulas."""

from collections.abc import Iterator

from op_cases import MATRICES, Array, Case, calls, case, index

OF_ONE = [
    *calls("lgamma digamma logit rad2deg deg2rad nansum diff trace diagonal rot90 t", "x"),
    *calls("amax amin", "x, 1"),
    "P.polygamma(x, 2) | P.polygamma(2, x)",
    "P.stanh(x) | 1.7159 * P.tanh(0.67 * x)",
    "P.argsort(x) | P.argsort(x, stable=True)",
    "P.sort(x) | P.sort(x).values",
    *("P.topk(x, 5).values", "P.kthvalue(x, 5).values"),
    *("P.unique(x) | P.unique(x.detach())", "P.unique_consecutive(x.detach())"),
    *("P.diag(x)", "P.diagflat(x[0])", "P.repeat_interleave(x, 2, 0)", "P.roll(x, 3, 1)"),
    "P.meshgrid(x[0], x[1]) | [g.clone() for g in P.meshgrid(x[0], x[1], indexing='ij')]",
    "P.expand_as(x[0], x) | x[0].expand_as(x).contiguous()",
    "P.broadcast_to(x[0], x.shape) | P.broadcast_to(x[0], x.shape).contiguous()",
    "P.broadcast_tensors([x[:1], x]) | [y.clone() for y in P.broadcast_tensors(x[:1], x)]",
    "P.unstack(x[:4]) | [y.clone() for y in x[:4].unbind()]",
    "P.slice(x, [1], [1], [5]) | x[:, 1:5]",
    "P.strided_slice(x, [1], [1], [7], [2]) | x[:, 1:7:2]",
    "P.view(x, [-1]) | x.view(-1)",
    "P.shape(x) | P.tensor(x.shape)",
    "P.rank(x) | P.tensor(x.ndim)",
    "P.is_empty(x) | P.tensor(x.numel() == 0)",
    "P.increment(x[0, :1].clone()) | x[0, :1].clone().add_(1)",
    "P.as_complex(x[:, :2]) | P.complex(x[:, 0], x[:, 1])",
]
OF_TWO = [
    *calls("fmax fmin isclose dist inner", "x, y"),
    *calls("hstack vstack", "[x, y]"),
    *calls("dot outer kron", "x[0], y[0]"),
    *("P.lerp(x, y, 0.3)", "P.mv(x, y[0])", "P.addmm(x[:, :1], x, y.T)"),
    "P.cross(x[:, :3], y[:, :3], 1)",
    "P.add_n([x, y, x]) | x + y + x",
    "P.allclose(x, y) | P.tensor(P.allclose(x, y))",
    "P.equal_all(x, y) | P.tensor(P.equal(x, y))",
    "P.heaviside(x.detach(), y.detach())",
    "P.as_real(P.complex(x, y)) | P.view_as_real(P.complex(x, y))",
]
WITH_INDICES = [
    "P.index_sample(x, i) | P.gather(x, 1, i)",
    "P.gather_nd(x, i[:, :2]) | x[i[:, 0], i[:, 1]]",
    "P.scatter_nd_add(x, i[:, :1], x) | x.index_add(0, i[:, 0], x)",
    "P.bincount(i.flatten())",
    "P.searchsorted(P.arange(500), i)",
]


def composites() -> Iterator[Case]:
    for shape in MATRICES:
        x = Array(shape)
        yield from (case(code, x=x) for code in OF_ONE)
        yield from (case(code, x=x, y=x) for code in OF_TWO)
        yield from (case(code, x=x, i=index(*shape, high=shape[0])) for code in WITH_INDICES)
        yield case("P.masked_select(x, mask)", x=x, mask=Array(shape, "bool"))
        yield case("P.bernoulli(x.detach())", repeatable=False, x=x)
        yield case("P.multinomial(x, 3)", repeatable=False, x=x)
