"""Objects that version 0.1.0 pickled still open and work, though their modules have moved.

That version wrote each stored file by running this one as a script, which adds what is missing.
"""

import importlib
import io
import pickle
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn, optimizer

DATA = Path(__file__).parents[2] / "data"
NAMESPACES = (
    *("", ".nn", ".nn.functional", ".nn.initializer", ".optimizer", ".optimizer.lr", ".io"),
    *(".metric", ".callbacks", ".distribution", ".static", ".vision", ".regularizer"),
    *(".jit", ".autograd", ".amp", ".profiler", ".distributed", ".device", ".utils"),
)
CASES = {}  # By name: how to make an object, and how to get numbers from it.


def ramp(*shape):
    return paddle.to_tensor(np.sin(np.arange(np.prod(shape), dtype="float32")).reshape(shape))


def layers(names, arguments, *shapes, **options):
    for name in names.split():
        CASES[name] = (
            lambda name=name: getattr(nn, name)(*arguments, **options).eval(),
            lambda layer: layer(*(ramp(*shape) for shape in shapes)),
        )


for axes in (1, 2, 3):
    image, d = (2, 2, *[4] * axes), f"{axes}D"
    layers(f"Conv{d} Conv{d}Transpose", (2, 3, 2), image, stride=2, padding=1)
    layers(f"MaxPool{d} AvgPool{d} AdaptiveAvgPool{d} AdaptiveMaxPool{d}", (2,), image)
    layers(f"BatchNorm{d} InstanceNorm{d} Pad{d} ZeroPad{d}", (2,), image)
image = (2, 2, 4, 4)
layers("BatchNorm SyncBatchNorm PixelUnshuffle Unfold PReLU", (2,), image)
layers("Dropout Dropout2D Flatten Identity CELU ELU GELU GLU SELU Hardshrink Mish", (), image)
layers("Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid LogSoftmax ReLU ReLU6", (), image)
layers("Sigmoid Silu Softmax Softplus Softshrink Softsign Swish Tanh Tanhshrink", (), image)
layers("Upsample UpsamplingBilinear2D UpsamplingNearest2D", (), image, scale_factor=2)
layers("GroupNorm", (2, 2), image)
layers("LayerNorm", (4,), image)
layers("PixelShuffle", (2,), (1, 4, 2, 2))
layers("Fold", ([3, 3], 2), (1, 4, 4))
layers("Linear SimpleRNNCell GRUCell LSTMCell", (4, 3), (2, 4))
layers("SimpleRNN GRU LSTM", (4, 3), (2, 3, 4), direction="bidirect")
layers("MultiHeadAttention", (4, 2), (2, 3, 4))
layers("Transformer", (4, 2, 1, 1, 4), (2, 3, 4), (2, 2, 4), activation="gelu")
layers("MSELoss L1Loss SmoothL1Loss BCEWithLogitsLoss KLDivLoss", (), (2, 3), (2, 3))
layers("CrossEntropyLoss", (), (2, 3), (2, 3), soft_label=True)


def train(run):
    model, stepper = run

    def loss():
        stepper.clear_grad()
        (value := model(ramp(2, 4)).square().mean()).backward()
        return value

    if isinstance(stepper, optimizer.LBFGS):
        stepper.step(loss)
    else:
        loss()
        stepper.step()
    return model.weight


def begun(name):
    model = nn.Linear(4, 3, weight_attr=paddle.ParamAttr(initializer=nn.initializer.Normal()))
    options = {"learning_rate": optimizer.lr.StepDecay(0.1, 2)}
    options["grad_clip"] = nn.ClipGradByGlobalNorm(0.5)
    options = {"max_iter": 2} if name == "LBFGS" else options
    run = model, getattr(optimizer, name)(parameters=model.parameters(), **options)
    train(run)
    return run


def loaded_program():
    with tempfile.TemporaryDirectory() as folder:
        paddle.jit.save(nn.BatchNorm1D(4), f"{folder}/net", [paddle.static.InputSpec([None, 4])])
        return paddle.jit.load(f"{folder}/net")


for name in ("SGD", "Momentum", "Adam", "AdamW", "Adagrad", "Adadelta", "Adamax", "RMSProp"):
    CASES[name] = lambda name=name: begun(name), train
CASES |= {
    "Lamb": (lambda: begun("Lamb"), train),
    "LBFGS": (lambda: begun("LBFGS"), train),
    "Embedding": (lambda: nn.Embedding(3, 2, padding_idx=0), lambda x: x(paddle.arange(3))),
    "tensor": (lambda: ramp(2, 3), lambda x: (x, x.shape)),
    "topk": (lambda: ramp(5).topk(2), lambda found: (found.values, found.indices)),
    "static": (lambda: paddle.jit.to_static(nn.Linear(4, 3)), lambda net: net(ramp(2, 4))),
    "eager": (lambda: paddle.jit.not_to_static(nn.Linear(4, 3)), lambda net: net(ramp(2, 4))),
    "loaded": (loaded_program, lambda net: (net(ramp(2, 4)), list(net.state_dict().values()))),
    "enum": (lambda: paddle.profiler.ProfilerState.RECORD, lambda x: x is type(x).RECORD),
    "GradScaler": (lambda: paddle.amp.GradScaler(enable=False), lambda x: x.scale(ramp(2))),
    "Normal": (lambda: paddle.distribution.Normal(ramp(2), 2.0), lambda x: x.log_prob(ramp(2))),
    "DataLoader": (lambda: paddle.io.DataLoader(paddle.io.TensorDataset([ramp(3, 2)])), list),
    "Accuracy": (paddle.metric.Accuracy, lambda x: x.update(paddle.ones([2, 1]))),
    "KaimingNormal": (nn.initializer.KaimingNormal, lambda x: x(paddle.zeros([0])) or 0),
}


def numbers(result):
    if isinstance(result, list | tuple):
        return [number for item in result for number in numbers(item)]
    return np.ravel(np.asarray(result, "float64")).tolist()


def public_callables():
    for namespace in NAMESPACES:
        module = importlib.import_module(f"oarlock{namespace}")
        for name, value in vars(module).items():
            is_own = callable(value) and str(value.__module__).startswith("oarlock")
            if is_own and name[0] != "_" and type(value).__module__ != "nanobind":  # Never pickled.
                yield (namespace, name), value


def read_stored():
    contents = {"objects": {}, "callables": {}}
    for path in sorted(DATA.glob("*objects_v1.pickle.zlib")):
        for key, part in pickle.loads(zlib.decompress(path.read_bytes())).items():
            contents[key] = contents[key] | part if isinstance(part, dict) else part
    return contents


stored = pytest.fixture(read_stored, scope="module", name="stored")


@pytest.mark.parametrize("name", CASES)
def test_an_object_works_as_it_did(stored, name):
    pickled, expected = stored["objects"][name]
    np.testing.assert_allclose(numbers(CASES[name][1](pickle.loads(pickled))), expected, 1e-4, 1e-5)


def test_each_class_and_function_is_found(stored):
    assert len(stored["callables"]) > 400
    for (namespace, name), pickled in stored["callables"].items():
        found, now = pickle.loads(pickled), importlib.import_module(f"oarlock{namespace}")
        if name == "seed":  # Today's wraps the stored one, to return the generator.
            found(5)
            assert paddle.random.initial_seed() == 5
        elif name == "swapaxes":  # As in Paddle, today's is another name of transpose.
            assert found(ramp(2, 3), 0, 1).tolist() == ramp(2, 3).T.tolist()
        else:
            assert found is getattr(now, name), name


@pytest.mark.parametrize("trusted", [False, True])
def test_load_reads_a_pickled_parameter(stored, trusted):
    found = paddle.load(io.BytesIO(stored["parameters"]), trusted=trusted)
    assert found["w"].tolist() == ramp(2, 3).tolist()


def test_no_other_private_module_appears():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("oarlock.nn._absent")


if __name__ == "__main__":
    old = read_stored()
    objects = {k: pickle.dumps(make()) for k, (make, _) in CASES.items() if k not in old["objects"]}
    contents = {
        "objects": {k: (x, numbers(CASES[k][1](pickle.loads(x)))) for k, x in objects.items()},
        "callables": {
            k: pickle.dumps(x) for k, x in public_callables() if k not in old["callables"]
        },
    }
    Path(sys.argv[1]).write_bytes(zlib.compress(pickle.dumps(contents), 9))
