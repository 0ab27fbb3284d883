"""Times image transforms beside torchvision's. Each framework runs `transforms.py MODULE`."""

import importlib
import json
import sys
from functools import partial

import numpy as np
from PIL import Image

from loading import best_of

CORNERS = [[0, 0], [499, 0], [499, 374], [0, 374]]
ARGUMENTS = {
    "resize": ([224, 224],),
    "center_crop": (224,),
    "hflip": (),
    "vflip": (),
    "pad": (8,),
    "rotate": (20,),
    "affine": (20, [5, 9], 1.1, [3, 4]),
    "perspective": (CORNERS, [[9, 5], [480, 20], [470, 360], [15, 340]]),
    "adjust_brightness": (1.2,),
    "adjust_contrast": (1.2,),
    "adjust_saturation": (1.2,),
    "adjust_hue": (0.1,),
}


def measure(name: str) -> dict[str, float]:
    package = "torchvision" if name == "torch" else "oarlock.vision"
    functional = importlib.import_module(f"{package}.transforms.functional")
    pixels = np.random.default_rng(0).integers(256, size=(375, 500, 3), dtype="uint8")
    image = Image.fromarray(pixels)
    floats = functional.to_tensor(image)
    whole = importlib.import_module(name).as_tensor(pixels.transpose(2, 0, 1).copy())
    calls = {
        f"{function} of {kind}": partial(getattr(functional, function), x, *arguments)
        for kind, x in (("an image", image), ("floats", floats), ("bytes", whole))
        for function, arguments in ARGUMENTS.items()
    }
    calls["to_tensor"] = partial(functional.to_tensor, image)
    calls["normalize"] = partial(functional.normalize, floats, [0.5] * 3, [0.2] * 3)
    return {label: best_of(30, call) for label, call in calls.items()}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1])))
