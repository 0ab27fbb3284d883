"""The version of Paddle whose API this is. Oarlock's own is ``oarlock.__version__``."""

__all__ = ["cuda", "cudnn", "full_version", "major", "minor", "patch", "rc"]

full_version = "3.3.1"
major, minor, patch = full_version.split(".")
rc = "0"


def cuda() -> str:
    """The CUDA version, which Paddle spells "False" where there is none."""
    return "False"


def cudnn() -> str:
    """The cuDNN version, which Paddle spells "False" where there is none."""
    return "False"
