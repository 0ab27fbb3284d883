"""Reads the text in a picture with PP-OCR, and draws a box around each line.

    python examples/ocr.py page.png models/

The folder holds an exported detector and recognizer, in folders with "det" and "rec" in their
names, and the recognizer's characters, one to a line, in a .txt file. Lines must be about
horizontal. It needs Pillow.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import oarlock as paddle
from oarlock import inference

Array = np.ndarray[Any, Any]
Box = tuple[int, int, int, int]

LONGEST_SIDE = 1280
LINE_HEIGHT = 48
IS_TEXT, IS_SURE = 0.3, 0.5
GROWTH = 1.6  # The detector marks a shrunken core of each line.


def the_one(paths: list[Path], what: str, folder: Path) -> Path:
    if len(paths) != 1:
        sys.exit(f"error: {folder} must hold one {what}, and has {len(paths)}")
    return paths[0]


def load(folder: Path, kind: str) -> inference.Predictor:
    found = [path for path in folder.glob(f"*{kind}*") if path.is_dir()]
    return inference.create_predictor(inference.Config(the_one(found, f"*{kind}* folder", folder)))


def predict(network: inference.Predictor, image: Image.Image, width: int, height: int) -> Array:
    """PP-OCR takes blue, green and red, from -1 to 1."""
    pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR), "float32")
    batch = (pixels[None, :, :, ::-1] / 127.5 - 1).transpose(0, 3, 1, 2)
    return (network.run([paddle.to_tensor(batch)]) or [])[0].numpy()[0]


def runs_of(flags: Array) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def regions(mask: Array) -> list[Box]:
    """The bounds of its connected parts. Each row's runs join those that they touch above."""
    bounds: dict[int, Box] = {}
    above: list[tuple[int, int, int]] = []
    for y, row in enumerate(mask):
        current: list[tuple[int, int, int]] = []
        for left, right in runs_of(row):
            touched = {label for start, end, label in above if start <= right and left <= end}
            label = y * len(row) + left
            lefts, tops, rights, _ = zip(
                (left, y, right, y), *map(bounds.pop, touched), strict=True
            )
            bounds[label] = min(lefts), min(tops), max(rights), y + 1
            above, current = (
                [(start, end, label if old in touched else old) for start, end, old in runs]
                for runs in (above, current)
            )
            current.append((left, right, label))
        above = current
    return list(bounds.values())


def detect(detector: inference.Predictor, image: Image.Image) -> list[Box]:
    scale = min(1, LONGEST_SIDE / max(image.size))
    width, height = (max(round(side * scale / 32), 1) * 32 for side in image.size)
    odds = predict(detector, image, width, height)[0]
    boxes = []
    for left, top, right, bottom in regions(odds > IS_TEXT):
        w, h = right - left, bottom - top
        if min(w, h) < 3 or odds[top:bottom, left:right].mean() < IS_SURE:
            continue
        margin = GROWTH * w * h / (2 * (w + h))
        grown = np.array([[left - margin, top - margin], [right + margin, bottom + margin]])
        corners = (grown / [width, height]).clip(0, 1) * image.size
        boxes.append(tuple(corners.round().astype(int).ravel().tolist()))
    return sorted(boxes, key=lambda box: (box[1] // 10, box[0]))


def recognize(recognizer: inference.Predictor, line: Image.Image, characters: list[str]) -> str:
    width = max(round(LINE_HEIGHT * line.width / line.height), 16)
    odds = predict(recognizer, line, width, LINE_HEIGHT)
    alphabet = ["", *characters, " "]  # The first is CTC's blank.
    if odds.shape[1] not in (len(alphabet), len(alphabet) - 1):
        sys.exit(f"error: {len(characters)} characters do not fit {odds.shape[1]} classes")
    best = odds.argmax(1)
    return "".join(alphabet[i] for i in best[np.diff(best, prepend=-1) != 0])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("image", type=Path)
    parser.add_argument("models", type=Path, metavar="model_dir")
    parser.add_argument("--characters", type=Path, help="default: the .txt file in model_dir")
    parser.add_argument("--output", type=Path, help="default: NAME.boxes.png, here")
    options = parser.parse_args()
    keys = options.characters or the_one(
        [*options.models.rglob("*.txt")], ".txt file", options.models
    )
    characters = keys.read_text("utf-8-sig").removesuffix("\n").split("\n")
    detector, recognizer = load(options.models, "det"), load(options.models, "rec")
    picture = ImageOps.exif_transpose(Image.open(options.image)).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    marked = image.copy()
    for box in detect(detector, image):
        print(recognize(recognizer, image.crop(box), characters))
        ImageDraw.Draw(marked).rectangle(box, outline="red", width=2)
    output = options.output or Path(f"{options.image.stem}.boxes.png")
    marked.save(output)
    print(f"The boxes are in {output}", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, NotImplementedError) as error:
        sys.exit(f"error: {error}")
