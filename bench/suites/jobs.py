"""One job from Paddle's model suites, on whichever framework `paddle` is.

Usage: jobs.py JOB STEPS. The model is the suite's own, with weights drawn from their names, and
the data is synthetic. The last line printed is JSON: each step's result and seconds.
"""

import functools
import json
import sys
import time
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import paddle

Step = Callable[[], float]
RNG = np.random.default_rng(0)


def prepared(model: paddle.nn.Layer) -> paddle.nn.Layer:
    """The frameworks' generators differ, so random weights are replaced and dropout is off."""
    for name, parameter in model.named_parameters():
        values = parameter.numpy()
        if parameter.stop_gradient or values.min() == values.max():
            continue
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        is_matrix = values.ndim == 2
        fan_in = values.shape[0] if is_matrix else np.prod(values.shape[1:])
        scale = 0.02 if values.ndim == 1 else fan_in**-0.5
        parameter.set_value(rng.normal(0, scale, values.shape).astype(values.dtype))
    for layer in model.sublayers():
        if isinstance(layer, paddle.nn.Dropout | paddle.nn.Dropout2D):
            layer.p = 0.0
    return model


def training(model: paddle.nn.Layer, loss_of: Callable[[], Any], adam: bool = False) -> Step:
    parameters = prepared(model).parameters()
    model.train()
    optimizer = (
        paddle.optimizer.AdamW(1e-4, parameters=parameters)
        if adam
        else paddle.optimizer.Momentum(1e-4, parameters=parameters, weight_decay=1e-4)
    )

    def step() -> float:
        loss = loss_of()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        return float(loss)

    return step


def images(count: int, size: int) -> paddle.Tensor:
    return paddle.to_tensor(RNG.normal(size=(count, 3, size, size)).astype("float32"))


def integers(high: int, *shape: int) -> paddle.Tensor:
    return paddle.to_tensor(RNG.integers(high, size=shape))


def classifier(name: str) -> Step:
    from paddleclas.ppcls.arch import backbone

    model = getattr(backbone, name)(pretrained=False, class_num=10)
    x, labels, loss = images(8, 224), integers(10, 8, 1), paddle.nn.CrossEntropyLoss()
    return training(model, lambda: loss(model(x), labels))


def segmenter(name: str, backbone: str | None = None) -> Step:
    from paddleseg import models

    options = {"backbone": getattr(models.backbones, backbone)()} if backbone else {}
    model = getattr(models, name)(num_classes=5, **options)
    x, labels, loss = images(4, 256), integers(5, 4, 256, 256), paddle.nn.CrossEntropyLoss(axis=1)
    return training(model, lambda: sum(loss(logits, labels) for logits in model(x)))


def ppyoloe() -> Step:
    from ppdet.modeling import architectures, assigners, backbones, heads, necks

    size = {"depth_mult": 0.33, "width_mult": 0.5}
    backbone = backbones.CSPResNet(return_idx=[1, 2, 3], use_large_stem=True, **size)
    channels = [shape.channels for shape in backbone.out_shape]
    neck = necks.CustomCSPPAN(channels, [768, 384, 192], act="swish", spp=True, **size)
    head = heads.PPYOLOEHead(
        [shape.channels for shape in neck.out_shape],
        num_classes=5,
        static_assigner=assigners.ATSSAssigner(num_classes=5),
        assigner=assigners.TaskAlignedAssigner(),
    )
    model = architectures.YOLOv3(backbone, neck, head, post_process=None)
    corners = RNG.uniform(0, 200, (4, 6, 2))
    boxes = np.concatenate([corners, corners + RNG.uniform(30, 120, corners.shape)], -1)
    batch = {
        "image": images(4, 320),
        "gt_bbox": paddle.to_tensor(boxes.astype("float32")),
        "gt_class": integers(5, 4, 6, 1),
        "pad_gt_mask": paddle.ones([4, 6, 1]),
        "epoch_id": 0,
    }
    return training(model, lambda: model(batch)["loss"])


def language_model(family: str, head: str, **options: object) -> paddle.nn.Layer:
    from paddlenlp import transformers

    config = getattr(transformers, f"{family}Config")(
        vocab_size=4000,
        hidden_size=256,
        intermediate_size=768,
        num_hidden_layers=4,
        num_attention_heads=4,
        **options,
    )
    return getattr(transformers, family + head)(config)


def encoder(family: str) -> Step:
    no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    model = language_model(family, "ForSequenceClassification", **no_dropout)
    tokens, labels = integers(4000, 8, 128), integers(2, 8)
    return training(model, lambda: model(tokens, labels=labels)[0], adam=True)


def decoder(family: str) -> Step:
    model = language_model(family, "ForCausalLM", num_key_value_heads=2)
    tokens, labels = integers(4000, 4, 128), integers(4000, 4, 128)
    return training(model, lambda: model(tokens, labels=labels)[0], adam=True)


def generation(family: str) -> Step:
    model = prepared(language_model(family, "ForCausalLM", num_key_value_heads=2))
    model.eval()
    prompt, mask = integers(4000, 1, 16), paddle.ones([1, 16], "int64")
    options = {"max_new_tokens": 32, "decode_strategy": "greedy_search", "eos_token_id": -1}
    return lambda: float(model.generate(prompt, attention_mask=mask, **options)[1].sum())


JOBS: dict[str, Callable[[], Step]] = {
    "clas.PPLCNet": functools.partial(classifier, "PPLCNet_x1_0"),
    "clas.ResNet18_vd": functools.partial(classifier, "ResNet18_vd"),
    "seg.PPLiteSeg": functools.partial(segmenter, "PPLiteSeg", "STDC1"),
    "seg.BiSeNetV2": functools.partial(segmenter, "BiSeNetV2"),
    "det.PPYOLOE": ppyoloe,
    "nlp.ERNIE": functools.partial(encoder, "Ernie"),
    "nlp.Llama": functools.partial(decoder, "Llama"),
    "nlp.Qwen2.generate": functools.partial(generation, "Qwen2"),
}

if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(print(json.dumps(list(JOBS))))
    step, results, seconds = JOBS[sys.argv[1]](), [], []
    for _ in range(int(sys.argv[2])):
        start = time.perf_counter()
        results.append(step())
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"results": results, "seconds": seconds}))
