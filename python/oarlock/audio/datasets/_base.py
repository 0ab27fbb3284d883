"""What the datasets of WAV files share."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock.audio import features
from oarlock.audio.backends.wave_backend import load
from oarlock.dataset import common
from oarlock.io import Dataset
from oarlock.utils.download import get_path_from_url

_FEATURES: dict[str, Callable[..., Callable[[Tensor], Tensor]]] = {
    "raw": lambda sr: lambda waveform: waveform,
    "spectrogram": lambda sr, **settings: features.Spectrogram(**settings),
    "melspectrogram": features.MelSpectrogram,
    "logmelspectrogram": features.LogMelSpectrogram,
    "mfcc": features.MFCC,
}


class LabelledSounds(Dataset[tuple[Tensor, int]]):
    """Files in numbered folds. The mode "train" has all but ``split``, and others that fold."""

    archive: dict[str, str]

    def __init__(self, feat_type: str, archive: dict[str, str] | None, **settings: Any) -> None:
        if feat_type not in _FEATURES:
            raise RuntimeError(f"feat_type {quote(feat_type)} is none of {', '.join(_FEATURES)}")
        if feat_type == "raw" and settings:
            raise TypeError(f"feat_type 'raw' takes no settings, got {', '.join(settings)}")
        self.feat_type, self.feat_config = feat_type, settings
        self.archive = archive or self.archive
        self.files: list[str] = []
        self.labels: list[int] = []
        self._extractors: dict[int, Callable[[Tensor], Tensor]] = {}  # By sample rate.

    def _locate(self, *members: str) -> list[Path]:
        """These paths in the archive, which is fetched unless they are in the cache."""
        paths = [Path(common.DATA_HOME, member) for member in members]
        if not all(path.exists() for path in paths):
            get_path_from_url(self.archive["url"], common.DATA_HOME, self.archive["md5"])
        if missing := [path for path in paths if not path.exists()]:
            raise FileNotFoundError(f"{self.archive['url']} did not give {missing[0]}")
        return paths

    def _fold_filter(self, mode: str, split: int, folds: int) -> Callable[[int], bool]:
        if split not in range(1, folds + 1):
            raise AssertionError(f"split must be from 1 to {folds}, got {quote(split)}")
        return lambda fold: (fold == split) != (mode == "train")

    def __getitem__(self, idx: int) -> tuple[Tensor, int]:
        waveform, rate = load(self.files[idx])
        if rate not in self._extractors:
            self._extractors[rate] = _FEATURES[self.feat_type](sr=rate, **self.feat_config)
        return self._extractors[rate](waveform.squeeze(0)), self.labels[idx]

    def __len__(self) -> int:
        return len(self.files)
