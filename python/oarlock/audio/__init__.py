"""Sound: WAV files, windows, the mel scale, and layers that compute spectral features."""

from oarlock.audio import backends, datasets, features, functional
from oarlock.audio.backends.wave_backend import info, load, save

__all__ = ["backends", "datasets", "features", "functional", "info", "load", "save"]
