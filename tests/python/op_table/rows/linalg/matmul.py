"""Matrix products and einsum."""

import numpy as np

from op_table import COMPLEX, FLOAT, Row, data

PRODUCT = FLOAT | COMPLEX | {"int32", "int64"}

MATMUL_SHAPES = [
    [(4,), (4,)],
    [(4,), (4, 3)],
    [(3, 4), (4,)],
    [(4,), (2, 4, 3)],
    [(2, 3, 4), (4,)],
    [(2, 3, 4), (4, 5)],
    [(3, 4), (2, 4, 5)],
    [(2, 3, 4), (1, 4, 5)],
    [(2, 1, 3, 4), (3, 4, 2)],
    [(2, 33, 3), (3, 2)],
    [(0, 4), (4, 5)],
    [(3, 0), (0, 5)],
    [(0, 3, 4), (4, 5)],
    [(2, 3, 4), (4, 0)],
    [(7, 40, 30), (7, 30, 50)],
]


def matmul_row(transpose_x, transpose_y):
    def turned(shape, transposed):
        return (*shape[:-2], shape[-1], shape[-2]) if transposed and len(shape) > 1 else shape

    def oriented(x, transposed):
        return np.swapaxes(x, -1, -2) if transposed and x.ndim > 1 else x

    return Row(
        f"matmul/{'NT'[transpose_x]}{'NT'[transpose_y]}",
        lambda x, y: oriented(x, transpose_x) @ oriented(y, transpose_y),
        [data(*turned((3, 4), transpose_x)), data(*turned((4, 5), transpose_y))],
        PRODUCT,
        kwargs={"transpose_x": transpose_x, "transpose_y": transpose_y},
        also=[[turned(x, transpose_x), turned(y, transpose_y)] for x, y in MATMUL_SHAPES],
    )


def einsum_row(equation, *shapes, also=()):
    return Row(
        f"einsum/{equation}",
        lambda *operands: np.einsum(equation, *operands),
        [data(*shape) for shape in shapes],
        PRODUCT,
        call=lambda P, *operands: P.einsum(equation, *operands),
        also=also,
    )


ROWS = [
    *(matmul_row(x, y) for x in (False, True) for y in (False, True)),
    Row("mm", np.matmul, [data(3, 4), data(4, 2)], PRODUCT),
    Row("bmm", np.matmul, [data(2, 3, 4), data(2, 4, 5)], PRODUCT),
    Row("F.linear/no bias", np.matmul, [data(2, 3, 4), data(4, 5)], PRODUCT),
    Row(
        "F.linear",
        lambda x, weight, bias: x @ weight + bias,
        [data(3, 4), data(4, 5), data(5)],
        PRODUCT,
        also=[
            [(4,), (4, 5), (5,)],
            [(2, 3, 4), (4, 5), (5,)],
            [(2, 33, 3), (3, 1), (1,)],
            [(3, 4), (4, 5), (1,)],
            [(3, 4), (4, 5), (3, 5)],
            [(3, 4), (2, 4, 5), (5,)],
            [(0, 4), (4, 5), (5,)],
            [(2, 3, 0), (0, 5), (5,)],
            [(3, 50, 70), (70, 130), (130,)],
        ],
    ),
    einsum_row(
        "ij,jk", (2, 3), (3, 4), also=[[(2, 1), (3, 4)], [(2, 0), (0, 4)], [(0, 3), (3, 4)]]
    ),
    einsum_row("bqhd,bkhd->bhqk", (2, 3, 2, 4), (2, 5, 2, 4)),
    einsum_row("...ij,...j->...i", (2, 1, 3, 4), (5, 4), also=[[(3, 4), (4,)]]),
    einsum_row("iij,kjk->ki", (3, 3, 2), (4, 2, 4)),
    einsum_row("ab,cd,bc,e->da", (2, 3), (4, 2), (3, 4), (2,)),
]
