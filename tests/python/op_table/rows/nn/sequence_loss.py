"""Losses that sum over alignments. The references list every alignment."""

import itertools

import numpy as np

from op_table import FLOAT, Caveat, Row, data, given
from op_table.rows.nn.softmax import log_softmax


def ctc_losses(logits, labels, input_lengths, label_lengths, blank=0):
    losses = []
    for sample, (steps, count) in enumerate(zip(input_lengths, label_lengths, strict=True)):
        logs = log_softmax(logits[:steps, sample], -1)
        paths = [
            logs[range(steps), path].sum()
            for path in itertools.product(range(logits.shape[2]), repeat=steps)
            if [c for c, _ in itertools.groupby(path) if c != blank] == list(labels[sample, :count])
        ]
        losses.append(-np.logaddexp.reduce(paths) if paths else 0.0)
    return np.array(losses)


def rnnt_losses(logs, labels, input_lengths, label_lengths):
    def score(sample, label_steps, steps):
        total, u = 0.0, 0
        for step in range(steps):
            is_label = step in label_steps
            total += logs[sample, step - u, u, labels[sample, u] if is_label else 0]
            u += is_label
        return total

    losses = []
    for sample, (frames, count) in enumerate(zip(input_lengths, label_lengths, strict=True)):
        choices = itertools.combinations(range(frames + count - 1), count)
        losses.append(-np.logaddexp.reduce([score(sample, at, frames + count) for at in choices]))
    return np.array(losses)


def row(name, reference, inputs, **options):
    return Row(name, reference, inputs, FLOAT, kwargs=options, host_only=True)


LOGITS = data(4, 3, 3)
LABELS = given([[1, 1], [2, 0], [2, 1]], "int32")
LENGTHS = [given([4, 3, 2], "int64"), given([2, 1, 2], "int64")]
# The first input is too short for its labels, and the second has none.
ODD_LENGTHS = [given([2, 3, 4], "int64"), given([2, 0, 2], "int64")]
JOINT = [data(3, 3, 3, 3, high=0), LABELS, given([3, 1, 2], "int32"), given([2, 1, 0], "int32")]

ROWS = [
    row("F.ctc_loss", ctc_losses, [LOGITS, LABELS, *ODD_LENGTHS], reduction="none"),
    row("F.ctc_loss/mean", lambda *a: (ctc_losses(*a) / a[3]).mean(), [LOGITS, LABELS, *LENGTHS]),
    row(
        "F.ctc_loss/blank",
        lambda *arrays: ctc_losses(*arrays, blank=2).sum(),
        [LOGITS, given([[0, 0], [1, 0], [0, 1]], "int32"), *LENGTHS],
        blank=2,
        reduction="sum",
    ),
    row("F.rnnt_loss", rnnt_losses, JOINT, fastemit_lambda=0.0, reduction="none"),
]

CAVEATS = {Caveat.OWN_SIZES: ["F.ctc_loss/*", "F.rnnt_loss"]}
