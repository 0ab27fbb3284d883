"""Small Paddle programs. Every public function of a module here is one, and is found by itself.

A scenario yields a label and a value for each thing that it observes: tensors, arrays, numbers,
strings, None, or lists and tuples of them. It asserts nothing, since the other framework gives the
expected value. It runs in a fresh process, so it need not clean up.
"""

import importlib
import inspect
import pkgutil

import numpy as np
import paddle

from observations import Failure


def leaf(values, dtype="float64"):
    return paddle.to_tensor(np.array(values, dtype), stop_gradient=False)


def constant(values, dtype="float64"):
    return paddle.to_tensor(np.array(values, dtype))


def sample(*shape, seed=0):
    """An array of values between -1 and 1."""
    return np.random.default_rng(seed).uniform(-1, 1, shape)


def attempt(function, *args, **kwargs):
    """What the call returns, or the exception that it raises."""
    try:
        return function(*args, **kwargs)
    except (AttributeError, NameError):
        raise  # A mistake in the scenario would fail alike on both, and pass unseen.
    except Exception as error:
        return Failure.of(error)


def mentions(words, function, *args, **kwargs):
    """Whether the call raises an exception whose message holds `words`."""
    try:
        function(*args, **kwargs)
    except Exception as error:
        return words in str(error)
    return False


def batches():
    """Each scenario alone, named like `hooks.removal`, after the module and the function."""
    for entry in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{entry.name}")
        for name, function in vars(module).items():
            is_own = inspect.isfunction(function) and function.__module__ == module.__name__
            if is_own and not name.startswith("_"):
                yield {f"{entry.name}.{name}": function}
