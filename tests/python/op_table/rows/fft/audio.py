"""The scales of pitch and of loudness."""

import numpy as np

from op_table import FLOAT, REAL, Row, data, floating


def slaney_mels(hertz):
    return np.where(hertz > 1000, 15 + 27 * np.emath.logn(6.4, hertz.clip(1) / 1000), hertz * 0.015)


def decibels(x):
    levels = 10 * np.log10(x.clip(1e-10) / 2)
    return levels.clip(levels.max(initial=-np.inf) - 6)


ROWS = [
    Row(
        "audio.functional.hz_to_mel",
        slaney_mels,
        [data(3, 5, low=0, high=3000)],
        REAL,
        result=floating,
    ),
    Row(
        "audio.functional.mel_to_hz",
        lambda mels: np.where(mels > 15, 1000 * 6.4 ** ((mels - 15) / 27), mels / 0.015),
        [data(3, 5, low=0, high=30)],
        REAL,
        result=floating,
    ),
    Row(
        "audio.functional.power_to_db",
        decibels,
        [data(3, 5, low=0.2)],
        FLOAT,
        kwargs={"ref_value": 2.0, "top_db": 6.0},
        also=[(), (0, 3)],
    ),
]
