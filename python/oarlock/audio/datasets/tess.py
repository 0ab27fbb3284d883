"""Emotional speech."""

from __future__ import annotations

from typing import Any

from oarlock.audio.datasets._base import LabelledSounds


class TESS(LabelledSounds):
    """The Toronto emotional speech set, by Dupuis and Pichora-Fuller: 2,800 clips of 7 emotions.

    The files are dealt to ``n_folds`` folds in the order of their paths. The other parameters are
    those of ``ESC50``.
    """

    archive = {  # noqa: RUF012
        "url": "https://bj.bcebos.com/paddleaudio/datasets/TESS_Toronto_emotional_speech_set.zip",
        "md5": "1465311b24d1de704c4c63e4ccc470c7",
    }
    label_list = ["angry", "disgust", "fear", "happy", "neutral", "ps", "sad"]  # noqa: RUF012
    audio_path = "TESS_Toronto_emotional_speech_set"

    def __init__(
        self,
        mode: str = "train",
        n_folds: int = 5,
        split: int = 1,
        feat_type: str = "raw",
        archive: dict[str, str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(feat_type, archive, **kwargs)
        is_wanted = self._fold_filter(mode, split, n_folds)
        (folder,) = self._locate(self.audio_path)
        # macOS leaves a hidden file of the same name beside each one that it copies.
        for i, path in enumerate(sorted(folder.rglob("[!.]*.wav"))):
            emotion = path.stem.rpartition("_")[2]
            if emotion not in self.label_list:
                raise ValueError(f"TESS: the name of {path} does not end in an emotion")
            if is_wanted(i % n_folds + 1):
                self.files.append(str(path))
                self.labels.append(self.label_list.index(emotion))
