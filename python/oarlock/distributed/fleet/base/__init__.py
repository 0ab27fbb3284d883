"""The parts of ``fleet``."""
