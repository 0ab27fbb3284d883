"""The version of Paddle whose API this is. Oarlock's own is ``oarlock.__version__``.

The functions give the versions of the libraries that Paddle was built against. Oarlock opens its
libraries at run time, so they answer in the words of Paddle's build for the CPU.
"""

__all__ = [
    "commit",
    "cuda",
    "cuda_archs",
    "cudnn",
    "full_version",
    "hip",
    "major",
    "minor",
    "nccl",
    "patch",
    "rc",
    "show",
    "tensorrt",
    "xpu",
    "xpu_xccl",
    "xpu_xhpc",
    "xpu_xre",
]

full_version = "3.3.1"
major, minor, patch = full_version.split(".")
rc = "0"
commit = "7688495538f4d6c1893f084dd238a402e8f68ab6"  # That of Paddle's release.
hip = None


def cuda() -> str:
    """The library's version, which Paddle spells "False" where there is none."""
    return "False"


cudnn = cinn = xpu = xpu_xccl = xpu_xhpc = xpu_xre = cuda


def cuda_archs() -> list[int]:
    """The GPUs that kernels were compiled for in advance: none."""
    return []


def nccl() -> str:
    """NCCL's version, which Paddle spells "0" where there is none."""
    return "0"


def tensorrt() -> str:
    """TensorRT's version, which Paddle spells "None" where there is none."""
    return "None"


def show() -> None:
    """Prints the version and its parts."""
    for name in ("full_version", "major", "minor", "patch", "rc"):
        print(f"{name}: {globals()[name]}")
