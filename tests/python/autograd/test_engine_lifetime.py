"""The engine under failures, threads, signals and the end of the process."""

import gc

import numpy as np
import pytest

import oarlock as paddle
from oarlock.autograd import recompute, saved_tensors_hooks
from support.graphs import Exp, allocated, in_threads, layer, leaf, run_alone


def fail(*args):
    raise ZeroDivisionError


def failing_hook(y):
    y.register_hook(fail)
    return y


def failing_unpack(y):
    with saved_tensors_hooks(lambda x: x, fail):
        return y.exp()


def failing_second_call(y):
    functions = [fail, paddle.exp]
    return recompute(lambda y: functions.pop()(y), y)


def failing_check(y):
    z = y.exp()
    z.detach().zero_()
    return z


@pytest.mark.parametrize(
    "middle",
    [
        failing_hook,
        failing_unpack,
        failing_second_call,
        failing_check,
        layer(lambda ctx, x: x * 1, fail),
        layer(fail, None),
    ],
)
def test_a_failed_pass_leaks_nothing(middle):
    x = leaf(np.zeros(10_000))
    gc.collect()
    before = allocated()
    try:
        (middle(x.exp()).tanh() * x).sum().backward()
    except (ZeroDivisionError, RuntimeError):
        pass
    else:
        pytest.fail("the pass succeeded")
    assert allocated() <= before and paddle.is_grad_enabled()
    (x * 2).sum().backward()
    assert set(x.grad.tolist()) == {2}


def test_threads_share_a_retained_graph_with_python_rules():
    x, reduced = leaf(np.zeros(200_000)), []
    x._register_backward_hook(lambda: reduced.append(1))
    y = recompute(lambda x: Exp.apply(x).log().exp(), x)
    y.register_hook(lambda g: g * 2)

    def work():
        for _ in range(10):
            y.backward(retain_graph=True)
            gc.collect(0)

    assert in_threads(work) == []
    assert (set(x.grad.tolist()), len(reduced)) == ({80}, 40)


def test_threads_that_free_one_graph_get_the_gradient_or_the_error():
    x = leaf(np.zeros(200_000))
    y = x
    for _ in range(20):
        y = (y + 1).log().exp() - 1
    errors = in_threads(y.backward)
    assert all("retain_graph" in str(error) for error in errors)
    passes = 4 - len(errors)
    assert (set(x.grad.tolist()) == {passes}) if passes else (x.grad is None)


def test_a_signal_ends_a_pass_that_runs_no_python():
    script = """
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        x = paddle.ones([], requires_grad=True)
        y = x
        for _ in range(500_000):
            y = y + 1
        # The timer starts inside the pass, and its signal must end it before the leaf's turn.
        y.register_hook(lambda g: signal.setitimer(signal.ITIMER_REAL, 0.001) and None)
        try:
            y.backward()
        except KeyboardInterrupt:
            print(x.grad, paddle.is_grad_enabled())
        (x * 2).backward()
        print(x.grad.item())
    """
    assert run_alone(script).split() == ["None", "True", "2.0"]


def test_a_deep_graph_of_python_rules_needs_no_deep_stack():
    script = """
        class Step(paddle.autograd.PyLayer):
            @staticmethod
            def forward(ctx, x):
                ctx.x = x
                return x + 1
            backward = staticmethod(lambda ctx, g: g)

        x = paddle.ones([], requires_grad=True)
        for ending in ("backward", "drop"):
            y = x
            for _ in range(50_000):
                y = paddle.autograd.recompute(paddle.abs, Step.apply(y))
            if ending == "backward":
                y.backward()
            del y
        print(x.grad.item())
    """
    assert run_alone(script) == "1.0\n"


def test_the_process_ends_cleanly_with_python_code_still_in_graphs():
    script = """
        import threading
        x = paddle.ones([2], requires_grad=True)
        x.register_hook(lambda g: g)
        paddle.autograd.add_final_hook(lambda: None)
        paddle.autograd.saved_tensors_hooks(lambda x: x, lambda x: x).__enter__()
        y = x.exp()
        queuer = threading.Thread(target=paddle.autograd.add_final_hook, args=[lambda: None])
        queuer.start()
        queuer.join()

        started = threading.Event()
        def spin(g):
            started.set()
            while True:
                pass
        z = x * 2
        z.register_hook(spin)
        threading.Thread(target=z.backward, daemon=True).start()
        started.wait()
        print("done")
    """
    assert run_alone(script) == "done\n"


def test_a_child_forked_during_a_kernel_still_collects_cycles():
    script = """
        import gc, os, threading, warnings, weakref
        warnings.simplefilter("ignore", DeprecationWarning)  # For forking with threads.
        started, stop = threading.Event(), threading.Event()
        def work():
            x = paddle.ones([1_000_000])
            while not stop.is_set():
                started.set()
                x.exp()
        def cycle():
            y = paddle.ones([], requires_grad=True) * 2
            y.register_hook(lambda g: g * y)
            return y
        threading.Thread(target=work).start()
        started.wait()
        if os.fork() == 0:
            reference = weakref.ref(cycle())
            gc.collect()
            os._exit(reference() is not None)
        print(os.wait()[1])
        stop.set()
    """
    assert run_alone(script) == "0\n"
