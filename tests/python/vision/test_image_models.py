"""LeNet and ResNet."""

import pytest

import oarlock
from oarlock.vision import models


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
    with pytest.raises(NotImplementedError, match="set_state_dict"):
        models.resnet18(pretrained=True)
    with pytest.raises(NotImplementedError, match="groups=2"):
        models.resnet18(groups=2)
