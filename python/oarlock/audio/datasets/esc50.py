"""Environmental sounds."""

from __future__ import annotations

import csv
from typing import Any

from oarlock.audio.datasets._base import LabelledSounds

# The classes in the order of their labels, a line for each five.
_CLASSES = """\
Dog;Rooster;Pig;Cow;Frog
Cat;Hen;Insects (flying);Sheep;Crow
Rain;Sea waves;Crackling fire;Crickets;Chirping birds
Water drops;Wind;Pouring water;Toilet flush;Thunderstorm
Crying baby;Sneezing;Clapping;Breathing;Coughing
Footsteps;Laughing;Brushing teeth;Snoring;Drinking, sipping
Door knock;Mouse click;Keyboard typing;Door, wood creaks;Can opening
Washing machine;Vacuum cleaner;Clock alarm;Clock tick;Glass breaking
Helicopter;Chainsaw;Siren;Car horn;Engine
Train;Church bells;Airplane;Fireworks;Hand saw"""


class ESC50(LabelledSounds):
    """Karol Piczak's ESC-50: 2,000 clips of 50 classes, in five folds.

    The mode "train" has all folds but ``split``, and any other mode has that fold. ``feat_type`` is
    "raw" or, in lower case, a layer of ``audio.features``, which gets ``kwargs``.
    """

    archive = {  # noqa: RUF012
        "url": "https://paddleaudio.bj.bcebos.com/datasets/ESC-50-master.zip",
        "md5": "7771e4b9d86d0945acce719c7a59305a",
    }
    label_list = _CLASSES.replace("\n", ";").split(";")
    meta = "ESC-50-master/meta/esc50.csv"
    audio_path = "ESC-50-master/audio"

    def __init__(
        self,
        mode: str = "train",
        split: int = 1,
        feat_type: str = "raw",
        archive: dict[str, str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(feat_type, archive, **kwargs)
        is_wanted = self._fold_filter(mode, split, 5)
        table, folder = self._locate(self.meta, self.audio_path)
        with table.open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.DictReader(file) if is_wanted(int(row["fold"]))]
        self.files = [str(folder / row["filename"]) for row in rows]
        self.labels = [int(row["target"]) for row in rows]
