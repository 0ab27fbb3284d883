"""Minimizing a function of one vector."""

from oarlock.incubate.optimizer.functional._minimize import minimize_bfgs, minimize_lbfgs

__all__ = ["minimize_bfgs", "minimize_lbfgs"]
