"""Five faults, each of which a report must lead to: in eager mode and in both static ones."""

import gc

import pytest

import oarlock as paddle
from support.debugging import Dump, Model, batch, names_line

LAYER = ".encoder.layers.2.attn\n"


@pytest.fixture(params=["eager", "default", "full_graph"])
def warmed_up(request):
    """Makes a model or a step static, and lets it compile before any tool is on."""
    gc.collect()

    def prepare(function, x, can_be_skipped=True):
        if request.param == "eager":
            return function
        static = paddle.jit.to_static(function, full_graph=request.param == "full_graph")
        for _ in range(4):
            static(x)
        assert paddle.jit.explain(static).replays > 0
        is_skipped = can_be_skipped and request.param == "full_graph"
        assert (paddle.jit.explain(static).skips > 0) == is_skipped
        return static

    return prepare


def message_of(function, *args, **kwargs):
    with pytest.raises(RuntimeError) as caught:
        function(*args, **kwargs)
    return str(caught.value)


def test_log_of_zero_in_forward(warmed_up, set_flags):
    def fault(x):
        gap = x - x + paddle.to_tensor([1.0, 0.0])
        return paddle.log(gap)  # log

    model = warmed_up(Model(fault), batch())
    set_flags(check_nan_inf=True)
    message = message_of(model, batch())
    assert message.startswith("(PreconditionNotMet) log: ")
    assert "num_nan=0, num_inf=3" in message and "first at index [0, 1]" in message
    assert "Direction: forward" in message and LAYER in message and names_line(message, "log")
    assert "input 0: float32[3, 2] in [0, 1]" in message


def test_sqrt_of_zero_in_backward(warmed_up, set_flags, tmp_path):
    def fault(x):
        squares = (x - x.detach()) ** 2
        return paddle.sqrt(squares)  # sqrt

    model = warmed_up(Model(fault), batch())
    set_flags(check_nan_inf=True)
    message = message_of(model(batch()).backward)
    assert message.startswith("(PreconditionNotMet) sqrt_grad: ")
    assert "Direction: backward" in message and LAYER in message and names_line(message, "sqrt")
    assert "forward result 0: float32[3, 2] in [0, 0]" in message
    assert model.encoder.layers[2].attn.fc.weight.grad is None

    set_flags(check_nan_inf=False, call_stack_level=3)
    model(batch()).backward(dump_backward_graph_path=tmp_path)
    assert names_line(Dump(tmp_path).finding("The first NaN or Inf came from sqrt"), "sqrt")


def test_saved_tensor_changed_in_place(warmed_up, set_flags):
    def fault(x):
        y = paddle.exp(x)  # saves
        y.add_(x)  # changes
        return y

    model = warmed_up(Model(fault), batch(), can_be_skipped=False)
    message = message_of(model(batch()).backward)
    assert "exp: " in message and "FLAGS_call_stack_level=3" in message
    assert not names_line(message, "saves")

    set_flags(call_stack_level=3)
    message = message_of(model(batch()).backward)
    write, call = message.split("Backward failed at the node 'exp'")
    assert names_line(write, "changes") and names_line(call, "saves") and LAYER in call


def test_detached_branch(warmed_up, set_flags, tmp_path):
    def fault(x):
        return paddle.tanh(x).detach()  # detach

    model = warmed_up(type("Cut", (Model,), {})(fault), batch())
    model(batch()).backward(dump_backward_graph_path=tmp_path / "plain")
    plain = Dump(tmp_path / "plain")
    assert "not in the graph" in plain.finding("Cut.encoder.layers.0.attn.fc.weight")
    assert "# Cut.head." not in plain.stacks

    set_flags(call_stack_level=3)
    model(batch()).backward(dump_backward_graph_path=tmp_path / "traced")
    for block in range(3):
        finding = Dump(tmp_path / "traced").finding(f"Cut.encoder.layers.{block}.attn.fc.bias")
        assert "was detached" in finding and names_line(finding, "detach")


def test_overflow_inside_a_fused_chain_of_a_whole_step(warmed_up, set_flags):
    gain = paddle.ones([])

    def fault(x):
        scaled = (x * x + 1) * gain
        grown = paddle.exp(scaled)  # overflow
        return paddle.tanh(grown)  # The loss stays finite.

    model = Model(fault)
    sgd = paddle.optimizer.SGD(0.01, parameters=model.parameters())

    def step(x):
        loss = model(x)
        loss.backward()
        sgd.step()
        sgd.clear_grad()
        return loss

    step = warmed_up(step, batch())
    set_flags(check_nan_inf=True)
    step(batch())
    gain.set_value(paddle.full([], 100.0))
    message = message_of(step, batch())
    assert message.startswith("(PreconditionNotMet) exp: ") and "6 +Inf" in message
    assert LAYER in message and names_line(message, "overflow")
