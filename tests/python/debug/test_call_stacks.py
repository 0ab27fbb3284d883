"""What an error in backward says of the forward call, and how Layers are named."""

import copy
import gc
import os
import pickle
import re
import threading
import weakref

import pytest

import oarlock as paddle
from oarlock import nn
from support.debugging import HOSTILE, Model, batch, names_line
from support.graphs import leaf, run_alone


def second_pass_error(y):
    y.backward()
    with pytest.raises(RuntimeError) as caught:
        y.backward()
    return str(caught.value)


def layer_of(y):
    found = re.search("Layer: (.*?)\n  File", second_pass_error(y), re.DOTALL)
    return found and re.sub(r"#\d+", "", found[1])


def test_without_the_flag_an_error_names_the_node_and_the_flag():
    message = second_pass_error(leaf([1.0]).exp())
    assert message.count("node 'exp'") == 1 and "FLAGS_call_stack_level=3" in message


def test_a_freed_node_that_is_met_before_its_turn_is_named_too(set_flags):
    set_flags(call_stack_level=3)
    x = leaf([1.0])
    x.register_hook(lambda gradient: None)  # A pass then walks the graph first.
    y = x.exp()  # freed
    message = second_pass_error(y)
    assert names_line(message, "freed") and message.count("Backward failed") == 1
    with pytest.raises(RuntimeError) as caught:
        paddle.grad(y.sin(), x)
    assert names_line(str(caught.value), "freed")


def test_the_stack_is_the_users_from_the_outermost_call_on(set_flags):
    def inner(x):
        return nn.functional.relu(x)  # inner

    set_flags(call_stack_level=3)
    y = inner(leaf([1.0]))  # outer
    set_flags(call_stack_level=1)
    first, last = second_pass_error(y).split("y = inner(leaf([1.0]))")
    assert names_line(first, "outer") and names_line(last, "inner")
    assert last.endswith("return nn.functional.relu(x)  # inner")
    assert os.path.dirname(paddle.__file__) not in first + last


def test_an_exception_of_the_users_stays_itself_and_the_stack_is_logged(set_flags, capfd):
    def refuse(gradient):
        raise KeyError("mine")

    set_flags(call_stack_level=3)
    y = leaf([1.0]).tanh()  # hooked
    y.register_hook(refuse)
    with pytest.raises(KeyError) as caught:
        y.backward()
    assert caught.value.args == ("mine",)
    log = capfd.readouterr().err
    assert "node 'tanh'" in log and names_line(log, "hooked")


def test_level_two_adds_the_native_stack(set_flags):
    set_flags(call_stack_level=2)
    with pytest.raises(ValueError, match=r"(?s)do not broadcast.*C\+\+ stack.*oarlock::add"):
        paddle.ones([2]) + paddle.ones([3])


def test_layer_paths(set_flags):
    set_flags(call_stack_level=3)
    model = Model()
    attn = model.encoder.layers[1].attn
    assert layer_of(model(batch())) == "Model"
    assert layer_of(attn(batch())) == "Model.encoder.layers.1.attn"
    assert layer_of(attn.forward(batch())) is None
    assert layer_of(nn.Layer.__call__(attn.fc, batch())) == "Model.encoder.layers.1.attn.fc"
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert layer_of(twin.head(batch())) == "Model.head"

    model.encoder.layers.insert(0, nn.Tanh())
    assert layer_of(attn(batch())) == "Model.encoder.layers.2.attn"
    attn.function = lambda x: nn.Tanh()(x)
    assert layer_of(attn(batch())) == "Model.encoder.layers.2.attn.Tanh"
    attn.owner = model
    assert layer_of(model.head(batch())) == "Model.head"
    model.add_sublayer(HOSTILE, nn.Linear(2, 2))
    assert layer_of(model._sub_layers[HOSTILE](batch())) == "Model." + HOSTILE


def test_models_of_one_class_are_told_apart_and_are_not_kept_alive(set_flags):
    class Twin(nn.Linear):
        pass

    set_flags(call_stack_level=3)
    first, second = Twin(2, 2), Twin(2, 2)
    assert "Layer: Twin\n" in second_pass_error(first(batch()))
    assert "Layer: Twin#2\n" in second_pass_error(second(batch()))
    gc.disable()
    try:
        references = [weakref.ref(first), weakref.ref(first.weight)]
        del first
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


def test_a_layer_that_raises_is_left_and_threads_have_their_own(set_flags):
    results = []

    def spawn_and_fail(x):
        thread = threading.Thread(target=lambda: results.append(leaf([1.0]).exp()))
        thread.start()
        thread.join()
        raise KeyError

    set_flags(call_stack_level=3)
    with pytest.raises(KeyError):
        Model(spawn_and_fail)(batch())
    assert layer_of(results[0]) is None and layer_of(leaf([1.0]).exp()) is None


def test_every_pass_appends_to_the_stack_file(set_flags, tmp_path):
    set_flags(dump_grad_node_forward_stack_path=tmp_path / "stacks")
    name = "FLAGS_dump_grad_node_forward_stack_path"
    assert paddle.get_flags(name) == {name: str(tmp_path / "stacks")}
    x = leaf([1.0])
    x.exp().backward()  # first pass
    paddle.grad(x.sin(), x)  # second pass
    text = (tmp_path / f"stacks.{os.getpid()}").read_text()
    assert text.startswith("exp (0x") and "\nsin (0x" in text
    assert names_line(text, "first pass") and names_line(text, "second pass")

    x.clear_gradient(False)
    set_flags(dump_grad_node_forward_stack_path=tmp_path / "absent" / "stacks")
    with pytest.raises(OSError, match="absent"):
        x.exp().backward()
    assert x.grad is None


def test_flags_come_from_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("FLAGS_check_nan_inf", "1")
    monkeypatch.setenv("FLAGS_check_nan_inf_skipped_ops", "log")
    output = run_alone("""
        zero = paddle.zeros([1])
        print(zero.log().item())
        try:
            1 / zero
        except RuntimeError as error:
            print(error)
    """)
    assert "-inf\n" in output and '"<string>", line 6' in output


def test_flags_refuse_the_other_kind_of_value():
    with pytest.raises(TypeError, match="takes a string"):
        paddle.set_flags({"FLAGS_dump_grad_node_forward_stack_path": 1})
    with pytest.raises(TypeError, match="takes a bool or an integer"):
        paddle.set_flags({"FLAGS_call_stack_level": "3"})
    with pytest.raises(ValueError, match="0 to 3"):
        paddle.set_flags({"FLAGS_check_nan_inf_level": 4})


def test_a_static_function_says_why_it_runs_op_by_op_and_then_compiles_again(set_flags):
    static = paddle.jit.to_static(lambda x: x.exp().sum(), full_graph=True)
    x = leaf([1.0])
    for _ in range(3):
        static(x)
    skips = paddle.jit.explain(static).skips
    set_flags(call_stack_level=3)
    static(x)
    report = paddle.jit.explain(static)
    assert report.skips == skips and "a debugging tool is on" in report.breaks[0].reason
    set_flags(call_stack_level=1)
    static(x)
    report = paddle.jit.explain(static)
    assert (report.skips, report.breaks) == (skips + 1, [])
