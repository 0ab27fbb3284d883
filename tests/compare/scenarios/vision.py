"""Transforms, datasets and networks for images. No case needs OpenCV or a download."""

import random
import tempfile
from pathlib import Path

import numpy as np
import paddle
from PIL import Image

from support.image_files import cifar_batch, pixels, write_archive, write_mnist, write_voc

from . import attempt, constant, sample

V = paddle.vision
T = V.transforms
ARRAY = pixels(7, 10, 3)


def _seen(value):
    if isinstance(value, tuple | list):
        return [_seen(item) for item in value]
    return (value.mode, np.asarray(value)) if isinstance(value, Image.Image) else value


def _tensor():
    return constant(ARRAY.transpose(2, 0, 1), "float32")


def _runs(transform, image, count=1):
    random.seed(1)
    np.random.seed(1)
    return [_seen(attempt(transform, image)) for _ in range(count)]


def pillow_images():
    transforms = {
        "resize": T.Resize(4),
        **{x: T.Resize((9, 4), x) for x in ("nearest", "bicubic", "box", "lanczos", "hamming")},
        **{f"middle {size}": T.CenterCrop(size) for size in (4, 5, 12)},
        **{f"gray {count}": T.Grayscale(count) for count in (1, 3)},
        **{
            f"pad {x}": T.Pad((1, 2, 3, 4), 7, x)
            for x in ("constant", "edge", "reflect", "symmetric")
        },
        **{f"tensor {x}": T.ToTensor(x) for x in ("CHW", "HWC")},
        "transpose": T.Transpose(),
        "normalize": T.Normalize([1.0], [2.0]),
        "random crop": T.RandomCrop((10, 14), 1, True),
        "random box": T.RandomResizedCrop(5),
        "no box fits, wide": T.RandomResizedCrop(5, (1, 1), (3, 4)),
        "no box fits, tall": T.RandomResizedCrop(5, (1, 1), (0.2, 0.4)),
        "flips": T.Compose([T.RandomHorizontalFlip(), T.RandomVerticalFlip(0.7)]),
    }
    for mode in ("RGB", "L"):
        image = Image.fromarray(ARRAY).convert(mode)
        for label, transform in transforms.items():
            yield f"{mode} {label}", _runs(transform, image, 6)
    for mode in ("1", "I", "I;16", "F", "P", "RGBA"):
        yield f"tensor of {mode}", T.to_tensor(Image.fromarray(ARRAY).convert(mode))


def arrays():
    for dtype in ("uint8", "int32", "float64"):
        image = ARRAY.astype(dtype)
        yield f"tensor of {dtype}", (T.to_tensor(image), T.to_tensor(image[..., 0], "HWC"))
        yield f"normalized {dtype}", T.Normalize([1, 2, 3], [4, 5, 6], "HWC", True)(image)
    yield "one number for a gray image", T.Normalize(1.0, 2.0)(ARRAY[..., 0])
    yield "crop past the edge", T.crop(ARRAY, 5, 8, 4, 4)
    yield "random crop", _runs(T.RandomCrop(3, keys=("image", "image")), (ARRAY, ARRAY, 2), 3)
    yield "middle too large", attempt(T.CenterCrop(12), ARRAY)
    yield "to_rgb with channels first", T.normalize(ARRAY.T, [0] * 3, [1] * 3, to_rgb=True)


def tensors():
    transforms = {
        "middle": T.CenterCrop((4, 5)),
        "gray": T.Grayscale(3),
        "normalize": T.Normalize([1.0, 2.0, 3.0], 2.0),
        "channels last": T.ToTensor("HWC"),
        **{f"pad {x}": T.Pad((1, 2), 7, x) for x in ("constant", "edge", "reflect")},
        "random crop": T.RandomCrop(6, 2),
        "flips": T.Compose([T.RandomHorizontalFlip(), T.RandomVerticalFlip()]),
    }
    for label, transform in transforms.items():
        yield label, _runs(transform, _tensor(), 4)
    yield "symmetric", attempt(T.pad, _tensor(), 2, padding_mode="symmetric")
    yield "crop of a batch", T.crop(_tensor()[None], 1, 2, 3, 4)
    yield "to_rgb", T.normalize(_tensor(), [0.0] * 3, [1.0] * 3, to_rgb=True)


def resized_tensors():
    for method in ("nearest", "bilinear", "bicubic", "area"):
        yield method, T.Resize(4, method)(_tensor())
    yield "bytes", T.Resize(4)(_tensor().astype("uint8"))
    yield "random box", _runs(T.RandomResizedCrop(5), _tensor(), 3)


def bad_transforms():
    image = Image.fromarray(ARRAY)
    yield "size", attempt(T.Resize, "a")
    yield "interpolation", attempt(T.Resize(3, "area"), image)
    yield "probability", attempt(T.RandomHorizontalFlip, 2)
    yield "channels", attempt(T.Grayscale(2), image)
    yield "padding", attempt(T.Pad, [1, 2, 3])
    yield "padding mode", attempt(T.Pad, 1, 0, "wrap")
    yield "scale", attempt(T.RandomResizedCrop, 3, (1, 0.5))
    yield "crop too large", attempt(T.RandomCrop(12), image)
    yield "list", attempt(T.crop, [1], 0, 0, 1, 1)
    yield "matrix", attempt(T.hflip, _tensor()[0])
    yield "format", attempt(T.to_tensor, image, "NCHW")
    yield "key", attempt(T.ToTensor, keys=["depth"])
    yield "mask", attempt(T.ToTensor(keys=["mask"]), image)


def datasets():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        digits = write_mnist(folder, pixels(100, 28, 28), np.arange(100) % 10)
        batches = {
            name: cifar_batch(pixels(2, 3072, seed=at), [at, 9])
            for at, name in enumerate(["data_batch_2", "test_batch", "data_batch_1"])
        }
        batches["train"] = cifar_batch(pixels(2, 3072), [7, 99], b"fine_labels")
        photos = [write_archive(folder / "cifar.tar.gz", batches)]
        files = {"MNIST": digits, "FashionMNIST": digits, "Cifar10": photos, "Cifar100": photos}
        for kind, paths in files.items():
            for backend in ("pil", "cv2"):
                for transform in (None, T.ToTensor()):
                    options = {"transform": transform, "download": False, "backend": backend}
                    data = getattr(V.datasets, kind)(*paths, **options)
                    yield f"{kind} {backend} {bool(transform)}", (len(data), _seen(data[1]))
        yield "test mode", _seen(V.datasets.Cifar10(*photos, "TEST", download=False)[0])
        yield "bad mode", attempt(V.datasets.MNIST, *digits, "valid", download=False)
        yield "bad backend", attempt(V.datasets.MNIST, *digits, download=False, backend="tensor")


def folders():
    with tempfile.TemporaryDirectory() as root:
        for at, name in enumerate(["b/2.png", "b/deep/1.BMP", "a/3.png", "a/4.gif"]):
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels(2, 3, seed=at)).save(Path(root, name))
        data = V.datasets.DatasetFolder(root)
        yield "classes", (data.classes, data.targets, [_seen(data[at]) for at in range(len(data))])
        yield "no labels", _seen(V.datasets.ImageFolder(root, transform=T.ToTensor())[2])
        yield "nothing", attempt(V.datasets.DatasetFolder, root, extensions=[".jpg"])
        yield "filter", len(V.datasets.ImageFolder(root, is_valid_file=lambda x: x.endswith("g")))
        yield "image", _seen(V.image_load(f"{root}/a/3.png"))
        yield "tensor backend", attempt(V.image_load, f"{root}/a/3.png", "tensor")


def _network(model, x):
    """Its names, and what it computes from fixed weights."""
    state = model.state_dict()
    for at, (key, tensor) in enumerate(state.items()):
        values = sample(*tensor.shape, seed=at) / np.sqrt(np.prod(tensor.shape[1:]) / 3)
        tensor.set_value((values**2 + 1 if "variance" in key else values).astype("float32"))
    model.eval()
    return [(key, x.name, list(x.shape)) for key, x in state.items()], model(constant(x, "float32"))


def lenet():
    yield "classes", _network(V.models.LeNet(), sample(2, 1, 28, 28))
    yield "features", _network(V.models.LeNet(0), sample(2, 1, 28, 28))


def resnet18():
    yield "classes", _network(V.models.resnet18(num_classes=3), sample(1, 3, 40, 33))


def bottlenecks():
    block = V.models.resnet.BottleneckBlock
    model = V.models.ResNet(block, 18, 4, num_classes=0, with_pool=False, groups=2)
    yield "grouped", _network(model, sample(1, 3, 40, 33))
    yield "dilated", _network(block(8, 2, dilation=2), sample(1, 8, 6, 6))
    yield "depth", attempt(V.models.ResNet, block, 19)
    yield "basic", attempt(lambda: V.models.resnet.BasicBlock(4, 4, groups=2).expansion)


def _family(name, side=64, **options):
    def scenario():
        model = getattr(V.models, name)(num_classes=3, **options)
        yield "classes", _network(model, sample(1, 3, side, side))

    scenario.__name__ = name
    return scenario


mobilenet_v1 = _family("mobilenet_v1", scale=0.3)
mobilenet_v2 = _family("mobilenet_v2", scale=0.3)
mobilenet_v3_small = _family("mobilenet_v3_small", scale=0.75)
mobilenet_v3_large = _family("mobilenet_v3_large", scale=0.35)
shufflenet_v2_x0_25 = _family("shufflenet_v2_x0_25")
squeezenet1_0 = _family("squeezenet1_0")
squeezenet1_1 = _family("squeezenet1_1")


def augmentations():
    transforms = {
        "colors": T.ColorJitter(0.4, 0.4, 0.4, 0.2),
        "rotation": T.RandomRotation(180, "bilinear", True, (2, 3), (1, 2, 3)),
        "affine": T.RandomAffine(40, (0.2, 0.3), (0.8, 1.2), (1, 5, 6, 9), "bilinear"),
        "perspective": T.RandomPerspective(0.8, 0.4, "bilinear"),
        "erasing": T.RandomErasing(0.8, (0.3, 0.9), value=(1, 2, 3)),
    }
    for label, transform in transforms.items():
        yield f"{label} of an image", _runs(transform, Image.fromarray(ARRAY), 4)
        yield f"{label} of a tensor", _runs(transform, _tensor() / 255, 4)
    yield "noise", _runs(T.RandomErasing(1, value="random"), ARRAY, 2)
    yield "center", T.affine(_tensor(), 30, [0, 0], 1.0, 0, "bilinear", center=(2, 3))
    yield "fill", _seen(T.affine(Image.fromarray(ARRAY), 0, [2, 1], 1.0, 0, fill=7))


def segmentation():
    with tempfile.TemporaryDirectory() as folder:
        path = write_voc(Path(folder, "voc.tar"))
        for mode, backend in [("train", "pil"), ("test", "cv2"), ("valid", "cv2")]:
            data = V.datasets.VOC2012(path, mode, T.Transpose(), False, backend)
            yield mode, (len(data), _seen(data[0]))
