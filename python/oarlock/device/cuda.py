"""What programs ask before they choose a GPU."""


def device_count() -> int:
    """There is none."""
    return 0
