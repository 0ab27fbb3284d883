"""The networks for images."""

import pytest

import oarlock
from oarlock.vision import models
from oarlock.vision.models import _weights
from support.serving import md5_of, serving


@pytest.mark.parametrize(("name", "count"), [("resnet18", 11_689_512), ("resnet50", 25_557_032)])
def test_the_number_of_weights(name, count):
    assert sum(p.size for p in getattr(models, name)().parameters() if not p.stop_gradient) == count


def test_without_a_head():
    x = oarlock.randn([2, 3, 64, 33])
    assert models.resnet18(num_classes=0)(x).shape == [2, 512, 1, 1]
    assert models.resnet18(num_classes=0, with_pool=False)(x).shape == [2, 512, 2, 2]


@pytest.mark.parametrize(("name", "shape"), [("LeNet", [1, 28, 28]), ("resnet18", [3, 32, 32])])
def test_a_small_batch_is_learned(name, shape):
    oarlock.seed(0)
    model = getattr(models, name)(num_classes=4)
    x, labels = oarlock.randn([4, *shape]), oarlock.arange(4)
    optimizer = oarlock.optimizer.Adam(1e-3, parameters=model.parameters())
    for _ in range(8):
        oarlock.nn.functional.cross_entropy(model(x), labels).backward()
        optimizer.step()
        optimizer.clear_grad()
    assert model(x).argmax(1).tolist() == [0, 1, 2, 3]


def test_refusals():
    with pytest.raises(AssertionError, match="no pretrained weights for mobilenet_v1_x0"):
        models.mobilenet_v1(pretrained=True, scale=0.25)
    with pytest.raises(NotImplementedError, match="groups=2"):
        models.resnet18(groups=2)


@pytest.mark.parametrize(
    ("name", "count", "channels"),
    [
        ("alexnet", 2_469_696, 256),
        ("densenet121", 6_953_856, 1024),
        ("inception_v3", 21_785_568, 2048),
        ("mobilenet_v1", 3_206_976, 1024),
        ("mobilenet_v2", 2_223_872, 1280),
        ("mobilenet_v3_small", 927_008, 576),
        ("mobilenet_v3_large", 2_971_952, 960),
        ("shufflenet_v2_x1_0", 1_253_604, 1024),
        ("squeezenet1_0", 735_424, 512),
        ("squeezenet1_1", 722_496, 512),
        ("vgg11", 9_220_480, 512),
    ],
)
def test_the_published_size_without_the_head(name, count, channels):
    model = getattr(models, name)(num_classes=0)
    assert sum(p.size for p in model.parameters() if not p.stop_gradient) == count
    assert model.eval()(oarlock.randn([1, 3, 75, 75])).shape[:2] == [1, channels]


def test_pretrained_weights(tmp_path, monkeypatch):
    name, path = "shufflenet_v2_x0_25", tmp_path / "net.pdparams"
    oarlock.save((trained := getattr(models, name)()).state_dict(), path)
    monkeypatch.setattr(oarlock.utils.download, "WEIGHTS_HOME", str(tmp_path / "cache"))
    with serving(tmp_path) as address:
        monkeypatch.setitem(_weights.WEIGHTS, name, (f"{address}/{path.name}", md5_of(path)))
        loaded = getattr(models, name)(pretrained=True)
    assert loaded._fc.weight.equal_all(trained._fc.weight)
    with pytest.warns(UserWarning, match="_fc"):
        other = getattr(models, name)(pretrained=True, num_classes=2)
    assert other._conv1[0].weight.equal_all(trained._conv1[0].weight)
