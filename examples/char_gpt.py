"""Trains a character-level GPT on a text file, then writes some text in its style.

The last tenth of the file is held out, and the validation loss covers all of it.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from tqdm import trange

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import Tensor, nn


def small_normal(std: float = 0.02) -> paddle.ParamAttr:
    return paddle.ParamAttr(initializer=nn.initializer.Normal(std=std))


class Block(nn.Layer):
    def __init__(self, width: int, heads: int, depth: int) -> None:
        super().__init__()
        self.heads = heads
        # Every block adds to the same stream, so deeper models start with smaller additions.
        residual_std = 0.02 / math.sqrt(2 * depth)
        self.attention_norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width, small_normal())
        self.merge = nn.Linear(width, width, small_normal(residual_std))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width, small_normal()),
            nn.GELU(),
            nn.Linear(4 * width, width, small_normal(residual_std)),
        )

    def forward(self, x: Tensor) -> Tensor:
        projected = self.query_key_value(self.attention_norm(x))
        per_head = projected.reshape([0, 0, 3 * self.heads, -1])
        mixed = F.scaled_dot_product_attention(*paddle.split(per_head, 3, axis=2), is_causal=True)
        x = x + self.merge(mixed.flatten(2))
        return x + self.feed_forward(x)


class GPT(nn.Layer):
    def __init__(self, vocabulary: int, context: int, width: int, heads: int, depth: int) -> None:
        super().__init__()
        self.context = context
        self.tokens = nn.Embedding(vocabulary, width, weight_attr=small_normal())
        self.positions = self.create_parameter([context, width], small_normal())
        self.blocks = nn.Sequential(*(Block(width, heads, depth) for _ in range(depth)))
        self.norm = nn.LayerNorm(width)

    def forward(self, ids: Tensor) -> Tensor:
        """For each position of [batch, length] ids, the logits of the next character."""
        x = self.blocks(self.tokens(ids) + self.positions[: ids.shape[1]])
        return paddle.matmul(self.norm(x), self.tokens.weight, transpose_y=True)


class WarmupCosine(paddle.optimizer.lr.LRScheduler):
    def __init__(self, peak: float, steps: int) -> None:
        self.steps = steps
        super().__init__(peak)

    def get_lr(self) -> float:
        done = self.last_epoch / self.steps
        return self.base_lr * min(1, 20 * done) * (0.525 + 0.475 * math.cos(math.pi * done))


def window_loss(model: GPT, ids: Tensor, starts: Tensor, length: int) -> Tensor:
    """The mean loss of predicting the `length` characters after each of `starts`."""
    windows = ids[starts.unsqueeze(1) + paddle.arange(length + 1)]
    return F.cross_entropy(model(windows[:, :-1]), windows[:, 1:])


def train(model: GPT, ids: Tensor, steps: int, batch: int, peak_rate: float) -> None:
    matrices = {p.name for p in model.parameters() if p.ndim == 2}
    schedule = WarmupCosine(peak_rate, steps)
    optimizer = paddle.optimizer.AdamW(
        schedule,
        beta2=0.99,
        parameters=model.parameters(),
        weight_decay=0.1,
        apply_decay_param_fun=lambda name: name in matrices,
        grad_clip=nn.ClipGradByGlobalNorm(1.0),
    )
    progress = trange(steps, desc="training", unit="step")
    for _ in progress:
        starts = paddle.randint(0, len(ids) - model.context, [batch])
        loss = window_loss(model, ids, starts, model.context)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        schedule.step()
        progress.set_postfix_str(f"loss {float(loss):.3f}", refresh=False)


@paddle.no_grad()
def validation_loss(model: GPT, ids: Tensor, batch: int) -> float:
    """Predicts every character but the first once, in consecutive windows."""
    count, context = len(ids) - 1, model.context
    full, rest = divmod(count, context)
    starts = paddle.arange(full) * context
    groups = [(starts[i : i + batch], context) for i in range(0, full, batch)]
    if rest:
        groups.append((paddle.to_tensor([count - rest]), rest))
    return sum(float(window_loss(model, ids, at, n)) * len(at) * n for at, n in groups) / count


@paddle.no_grad()
def generate(model: GPT, prompt: list[int], length: int, temperature: float = 0.8) -> list[int]:
    ids = list(prompt)
    for _ in range(length):
        logits = model(paddle.to_tensor([ids[-model.context :]]))[0, -1] / temperature
        # With Gumbel noise added, the largest logit is a draw from their softmax.
        noise = -paddle.log(-paddle.log(paddle.rand(logits.shape)))
        ids.append(int((logits + noise).argmax()))
    return ids[len(prompt) :]


def positive(text: str) -> int:
    if int(text) <= 0:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a UTF-8 text file")
    sizes = {"layers": 4, "heads": 4, "width": 128, "context": 64, "batch": 12, "steps": 2000}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=positive, default=default, help=f"default {default}")
    parser.add_argument("--learning-rate", type=float, default=2e-3, help="at its peak")
    parser.add_argument("--sample", type=int, default=500, help="how many characters to write")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.width % options.heads:
        parser.error(f"--width {options.width} is not a multiple of --heads {options.heads}")
    try:
        text = options.text.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        parser.error(f"cannot read {options.text}: {error}")
    cut = len(text) * 9 // 10
    if cut <= options.context or len(text) - cut < 2:
        parser.error(f"{len(text)} characters are too few for a context of {options.context}")

    alphabet, codes = np.unique(np.frombuffer(text.encode("utf-32-le"), "<u4"), return_inverse=True)
    ids = paddle.to_tensor(codes)
    paddle.seed(options.seed)
    model = GPT(len(alphabet), options.context, options.width, options.heads, options.layers)
    weights = sum(math.prod(p.shape) for p in model.parameters())
    print(f"{len(text):,} characters, {len(alphabet)} distinct; {weights:,} weights", flush=True)

    train(model, ids[:cut], options.steps, options.batch, options.learning_rate)
    model.eval()
    written = generate(model, ids[cut - options.context : cut].tolist(), options.sample)
    print("".join(chr(alphabet[i]) for i in written), end="\n\n")
    print(f"validation loss: {validation_loss(model, ids[cut:], options.batch):.4f}")


if __name__ == "__main__":
    main()
