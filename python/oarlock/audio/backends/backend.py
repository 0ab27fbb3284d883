"""What a sound file says about itself."""

from dataclasses import dataclass


@dataclass
class AudioInfo:
    """``num_samples`` counts those of one channel. ``encoding`` is PCM_S, PCM_U or PCM_F."""

    sample_rate: int
    num_samples: int
    num_channels: int
    bits_per_sample: int
    encoding: str
