"""Dropout, whose draws the reference repeats. Distributions are tested in test_random.py."""

import math

import numpy as np

from op_table import ANY_SHAPE, FLOAT, Row, data

SEED = 0x1234_5678_9ABC


def philox(seed, draw, count):
    """The first `count` 32-bit words of one draw of Philox4x32-10."""
    shift, low = np.uint64(32), np.uint64(0xFFFFFFFF)
    block = np.arange(math.ceil(count / 4), dtype="uint64")
    c0, c1, c2, c3 = block, 0 * block, np.full_like(block, draw), 0 * block
    for turn in range(10):
        key0 = np.uint64((seed + turn * 0x9E3779B9) % 2**32)
        key1 = np.uint64(((seed >> 32) + turn * 0xBB67AE85) % 2**32)
        first, second = c0 * np.uint64(0xD2511F53), c2 * np.uint64(0xCD9E8D57)
        c0, c2 = (second >> shift) ^ c1 ^ key0, (first >> shift) ^ c3 ^ key1
        c1, c3 = second & low, first & low
    return np.stack([c0, c1, c2, c3], axis=1).ravel()[:count].astype("uint32")


def survivors(shape):
    return (philox(SEED, 0, math.prod(shape)) ^ np.uint32(1 << 31)).reshape(shape) >= 0.25 * 2**32


def dropout_row(label, reference, also=(), **options):
    def call(P, x):
        P.seed(SEED)
        return P.nn.functional.dropout(x, 0.25, **options)

    return Row("F.dropout" + label, reference, [data(5, 3, 7)], FLOAT, call, also=also)


ROWS = [
    dropout_row("", lambda x: x * survivors(x.shape) / 0.75, also=ANY_SHAPE),
    dropout_row("/axis", lambda x: x * survivors((5, 1, 7)) / 0.75, axis=[0, 2]),
    dropout_row("/downscale", lambda x: x * survivors(x.shape), mode="downscale_in_infer"),
    dropout_row("/inference", lambda x: x, training=False),
    dropout_row("/scaled_inference", lambda x: x * 0.75, training=False, mode="downscale_in_infer"),
]
