"""The chi-squared distribution."""

from __future__ import annotations

from typing import Any

from oarlock.distribution._arguments import broadcast_parameters, check_positive
from oarlock.distribution.gamma import Gamma


class Chi2(Gamma):
    """That of the sum of the squares of ``df`` standard normal values."""

    def __init__(self, df: Any) -> None:
        (self.df,) = broadcast_parameters("Chi2", df)
        check_positive("Chi2", "df", self.df)
        super().__init__(self.df / 2, 0.5)
