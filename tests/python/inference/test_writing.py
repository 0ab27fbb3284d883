"""jit.save in Paddle's format. tests/compare runs the same files in Paddle."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.distributed.fleet.utils import recompute
from oarlock.jit._paddle_format import emitter, rules  # noqa: F401
from oarlock.static import InputSpec
from support import exported_cases as cases
from support.exported import assert_same_outputs, edit_json, predictor_of

ROWS = [InputSpec([None, 4])]


def save(model, prefix, spec=ROWS):
    paddle.jit.save(model, prefix, spec, format="paddle")


@pytest.mark.parametrize("name", cases.WRITTEN)
def test_paddles_ops_give_the_sources_outputs(tmp_path, name):
    model = cases.model(name)
    save(model, tmp_path / name, cases.input_spec(name))
    predictor = predictor_of(tmp_path / name)
    for sizes in cases.SIZES:
        assert_same_outputs(
            cases.predict(predictor, name, sizes), cases.outputs(model, name, sizes)
        )


def test_the_cases_use_every_rule(tmp_path, monkeypatch):
    used = set()
    call = emitter.Emitter.call

    def noting(self, function, /, *args, **kwargs):
        used.add(function)
        return call(self, function, *args, **kwargs)

    monkeypatch.setattr(emitter.Emitter, "call", noting)
    for name in cases.WRITTEN:
        save(cases.model(name), tmp_path / "net", cases.input_spec(name))
    assert " ".join(sorted(set(emitter.RULES) - used)) == "as_result"  # Older files have it.


@pytest.mark.parametrize("name", ["classifier", "encoder", "loop", "writes"])
def test_a_loaded_export_is_written_again(exports, tmp_path, name):
    paddle.jit.save(paddle.jit.load(exports["3.3"] / name), tmp_path / "again", format="paddle")
    found = cases.predict(predictor_of(tmp_path / "again"), name, cases.SIZES[1])
    assert_same_outputs(found, cases.outputs(cases.model(name), name, cases.SIZES[1]))


class Nested(nn.Layer):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1D(4)

    def forward(self, x):
        return {"y": self.norm(x), "rest": (x + 1, None)}


def test_loading_it_here_loses_nothing_until_it_is_edited(tmp_path):
    model, x = Nested(), paddle.randn([5, 4])
    save(model, tmp_path / "net")
    loaded = paddle.jit.load(tmp_path / "net")
    assert loaded.state_dict().keys() == model.state_dict().keys()
    found = loaded.train()(x)
    assert found["rest"][1] is None and paddle.allclose(found["y"], model.train()(x)["y"])

    edit_json(
        tmp_path / "net",
        lambda ops, _: next(op for op in ops if op["#"] == "1.add").update({"#": "1.subtract"}),
    )
    assert paddle.allclose(paddle.jit.load(tmp_path / "net")(x)[0], x - 1)


def test_a_check_of_a_size_stays(tmp_path):
    def first_rows(x):
        assert x.shape[0] < 5000
        return x * 2

    save(first_rows, tmp_path / "net")
    predictor = predictor_of(tmp_path / "net")
    assert predictor.run([paddle.ones([9, 4])])[0].shape == [9, 4]
    with pytest.raises(ValueError, match="assertion"):
        predictor.run([paddle.ones([5000, 4])])


def through_a_view(x):
    y = x + 1
    y[2:].scale_(2.0)  # The examples have no such rows.
    return y


def past_a_branch(x):
    y = x + 1
    z = paddle.static.nn.cond(paddle.shape(x)[0] > 3, lambda: y, lambda: y * 2)
    y.scale_(3.0)
    return z


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (paddle.i0, "i0"),
        (lambda x: paddle.add(x, x, alpha=2), "add with alpha=2"),
        (through_a_view, "another view"),
        (past_a_branch, "a branch or loop shares"),
        (lambda x: (x + 1).uniform_(), "this model"),
        (lambda x: nn.functional.interpolate(x[None, None], scale_factor=1.4), "no float32 holds"),
    ],
)
def test_what_paddle_cannot_hold_is_refused(tmp_path, function, cause):
    with pytest.raises(NotImplementedError, match=cause):
        save(lambda x: function(x), tmp_path / "net")
    assert not list(tmp_path.iterdir())


AS_PADDLE = """
import paddle
spec = [paddle.static.InputSpec([None, 4])]
paddle.jit.save(paddle.nn.Linear(4, 2), "plain", spec)
paddle.jit.save(lambda x: paddle.i0(x), "odd", spec)
paddle.jit.save(lambda x: paddle.i0(x), "plain", spec)
"""


def test_it_is_the_default_in_paddles_place(tmp_path):
    (tmp_path / "export.py").write_text(AS_PADDLE)
    command = [sys.executable, "-m", "oarlock", "run", "export.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "cannot hold i0, so this is a .oarlock file" in done.stderr
    assert done.stderr.endswith("cannot hold i0; format='oarlock' can\n")
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"export.py", "plain.json", "plain.pdiparams", "odd.oarlock"}


def test_a_prefix_never_loads_the_older_format(tmp_path):
    prefix, x = tmp_path / "net", paddle.ones([1, 4])
    for factor, format in enumerate(["oarlock", "paddle", "oarlock", "oarlock", "paddle"]):
        paddle.jit.save(lambda x, factor=factor: x * factor, prefix, ROWS, format=format)
        assert paddle.jit.load(prefix)(x).mean() == factor
    assert paddle.jit.load(f"{prefix}.oarlock")(x).mean() == 3
    # Something else replaces the older one.
    paddle.jit.save(lambda x: x * 7, tmp_path / "other", ROWS)
    Path(tmp_path / "other.oarlock").replace(f"{prefix}.oarlock")
    with pytest.raises(ValueError, match=r"both .*net\.oarlock.*net\.json"):
        paddle.jit.load(prefix)


def test_a_configuration_of_the_same_name_is_no_program(tmp_path):
    (tmp_path / "net.json").write_text('{"layers": 3}')
    paddle.jit.save(lambda x: x * 2, tmp_path / "net", ROWS)
    assert paddle.jit.load(tmp_path / "net")(paddle.ones([1, 4])).mean() == 2


class Detector(nn.Layer):
    recomputes = False

    def forward(self, inputs):
        y = inputs["image"] * inputs["scale"]
        return recompute(abs, y) if not y.stop_gradient and self.recomputes else y


def test_an_empty_input_spec_keeps_the_inputs_that_are_used(tmp_path):
    spec = [{name: InputSpec([None, 4], name=name) for name in ("image", "im_shape", "scale")}]
    model = paddle.jit.to_static(Detector(), input_spec=spec, full_graph=True)
    program = model.forward.main_program.clone()._prune(targets=model.forward.outputs)
    assert not program.global_block().ops
    save(model, tmp_path / "net", [{}])
    assert predictor_of(tmp_path / "net").get_input_names() == ["image", "scale"]


def test_a_branch_on_stop_gradient_is_still_refused(tmp_path):
    def function(x):
        return x + 1 if (x * 2).stop_gradient else x - 1

    with pytest.raises(RuntimeError, match="under no_grad"):
        save(function, tmp_path / "net")


class Caching(nn.Linear):
    def eval(self):
        self.register_buffer("doubled", self.bias * 2 + 1)
        return super().eval()

    def forward(self, x):
        return x + (self.bias * 2 + 1 if self.training else self.doubled)


def test_a_buffer_computed_for_eval_mode_is_saved_without_train_mode(tmp_path):
    save(Caching(4, 4), tmp_path / "net")
    loaded = paddle.jit.load(tmp_path / "net")
    np.testing.assert_array_equal(loaded(paddle.ones([1, 4])), [[2] * 4])
    with pytest.raises(RuntimeError, match="doubled"):
        loaded.train()


def test_a_sublayer_without_a_name_keeps_its_keys(tmp_path):
    model = nn.Sequential(("block.", nn.Linear(4, 2)))
    save(model, tmp_path / "net")
    assert list(paddle.jit.load(tmp_path / "net").state_dict()) == ["block..weight", "block..bias"]


def test_a_rank_that_later_steps_assume_is_checked(tmp_path):
    save(lambda x: x.squeeze().mean(-1), tmp_path / "net")
    with pytest.raises(ValueError, match="assertion"):
        predictor_of(tmp_path / "net").run([paddle.ones([1, 4])])


class PartlyFrozen(nn.Linear):
    def forward(self, x):
        with paddle.no_grad():
            unrecorded = x * self.bias
        stopped = x * self.bias * 2
        stopped.stop_gradient = True
        return (unrecorded + stopped + (x * self.bias * 4).detach()) * self.bias


def test_paddles_ops_stop_the_gradients_that_the_source_stops(tmp_path):
    source, x = PartlyFrozen(4, 4), paddle.ones([2, 4])
    source.bias.set_value(paddle.ones([4]))
    save(source, tmp_path / "net")
    edit_json(tmp_path / "net", lambda _, content: content.pop("oarlock"))
    loaded = paddle.jit.load(tmp_path / "net")
    loaded(x).sum().backward()
    assert [p.grad.tolist() for p in loaded.parameters() if p.shape == [4]] == [[14.0] * 4]


class FreezesItsBiasAwhile(nn.Linear):
    def forward(self, x):
        self.bias.stop_gradient = True
        frozen = x * self.bias * 2
        self.bias.stop_gradient = False
        return frozen + x * self.bias


def test_paddles_ops_follow_a_parameter_that_forward_freezes_and_thaws(tmp_path):
    source, x = FreezesItsBiasAwhile(4, 4), paddle.ones([2, 4])
    save(source, tmp_path / "net")
    edit_json(tmp_path / "net", lambda _, content: content.pop("oarlock"))
    loaded = paddle.jit.load(tmp_path / "net")
    for net in source, loaded:
        net(x).sum().backward()
        assert [p.grad.tolist() for p in net.parameters() if p.shape == [4]] == [[2.0] * 4]
