"""Loads a pretrained GPT-2, continues a prompt, and fine-tunes it on a text file.

Needs `tokenizers`, and `huggingface_hub` unless the model is a folder.
"""

import argparse
import json
import math
import shutil
from pathlib import Path

from tokenizers import Tokenizer
from tqdm import trange

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import Tensor, nn

FILES = ("config.json", "tokenizer.json", "model.safetensors")
# Settings that change the model, with the only values that this one has.
FIXED = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}


class Attention(nn.Layer):
    def __init__(self, config: dict) -> None:
        super().__init__()
        width, self.heads, self.dropout = config["n_embd"], config["n_head"], config["attn_pdrop"]
        self.c_attn = nn.Linear(width, 3 * width)
        self.c_proj = nn.Linear(width, width)

    def forward(self, x: Tensor, past: list[Tensor]) -> Tensor:
        """`past` gets the keys and values so far. Once it has some, `x` is a single position."""
        query, key, value = self.c_attn(x).reshape([0, 0, 3, self.heads, -1]).unbind(2)
        is_first = not past
        if past:
            key, value = paddle.concat([past[0], key], 1), paddle.concat([past[1], value], 1)
        past[:] = key, value
        mixed = F.scaled_dot_product_attention(
            query, key, value, dropout_p=self.dropout, is_causal=is_first, training=self.training
        )
        return self.c_proj(mixed.flatten(2))


class Block(nn.Layer):
    def __init__(self, config: dict) -> None:
        super().__init__()
        width, epsilon = config["n_embd"], config["layer_norm_epsilon"]
        inner = config.get("n_inner") or 4 * width
        self.ln_1 = nn.LayerNorm(width, epsilon)
        self.attn = Attention(config)
        self.ln_2 = nn.LayerNorm(width, epsilon)
        self.mlp = nn.Sequential(
            ("c_fc", nn.Linear(width, inner)),
            ("act", nn.GELU(approximate=True)),
            ("c_proj", nn.Linear(inner, width)),
        )
        self.drop = nn.Dropout(config["resid_pdrop"])

    def forward(self, x: Tensor, past: list[Tensor]) -> Tensor:
        x = x + self.drop(self.attn(self.ln_1(x), past))
        return x + self.drop(self.mlp(self.ln_2(x)))


class GPT2(nn.Layer):
    """Its attributes are named as the keys of the published weights."""

    def __init__(self, config: dict) -> None:
        super().__init__()
        self.context = config["n_positions"]
        self.wte = nn.Embedding(config["vocab_size"], config["n_embd"])
        self.wpe = nn.Embedding(self.context, config["n_embd"])
        self.drop = nn.Dropout(config["embd_pdrop"])
        self.h = nn.LayerList(Block(config) for _ in range(config["n_layer"]))
        self.ln_f = nn.LayerNorm(config["n_embd"], config["layer_norm_epsilon"])

    def forward(self, ids: Tensor, pasts: list[list[Tensor]] | None = None) -> Tensor:
        """For each position of [batch, length] ids, the logits of the next token."""
        pasts = pasts or [[] for _ in self.h]
        start = pasts[0][0].shape[1] if pasts[0] else 0
        x = self.drop(self.wte(ids) + self.wpe.weight[start : start + ids.shape[1]])
        for block, past in zip(self.h, pasts, strict=True):
            x = block(x, past)
        return paddle.matmul(self.ln_f(x), self.wte.weight, transpose_y=True)


def locate(model: str) -> Path:
    folder = Path(model)
    if not folder.is_dir():
        from huggingface_hub import hf_hub_download

        for name in FILES:
            folder = Path(hf_hub_download(model, name)).parent
    if absent := [name for name in FILES if not (folder / name).is_file()]:
        raise ValueError(f"{folder} has no {', '.join(absent)}")
    return folder


def load(folder: Path) -> GPT2:
    config = json.loads((folder / "config.json").read_text("utf-8-sig"))
    for name, value in FIXED.items():
        if config.get(name, value) != value:
            raise ValueError(f"its {name} is {config[name]!r}, and only {value!r} is supported")
    model = GPT2(config)
    stored = paddle.load_safetensors(folder / "model.safetensors", mmap=True)
    stored = {key.removeprefix("transformer."): value for key, value in stored.items()}
    wanted = model.state_dict()
    if unfit := [k for k in wanted if k not in stored or stored[k].shape != wanted[k].shape]:
        raise ValueError(f"these weights are absent or of another shape: {', '.join(unfit)}")
    model.set_state_dict({key: stored[key].astype("float32") for key in wanted})
    model.eval()
    return model


@paddle.no_grad()
def generate(model: GPT2, prompt: list[int], count: int, temperature: float) -> list[int]:
    ids, pasts = list(prompt), [[] for _ in model.h]
    fresh = prompt
    for _ in range(count):
        logits = model(paddle.to_tensor([fresh]), pasts)[0, -1]
        drawn = paddle.multinomial(F.softmax(logits / temperature)) if temperature else None
        fresh = [int(logits.argmax() if drawn is None else drawn)]
        ids += fresh
    return ids


def loss_at(model: GPT2, ids: Tensor, starts: Tensor, length: int) -> Tensor:
    windows = ids[starts.unsqueeze(1) + paddle.arange(length + 1)]
    return F.cross_entropy(model(windows[:, :-1]), windows[:, 1:])


@paddle.no_grad()
def held_out_loss(model: GPT2, ids: Tensor, length: int) -> float:
    """Over up to eight windows, spread evenly."""
    starts = paddle.arange(0, len(ids) - length, max(length, math.ceil(len(ids) / 8)))
    return sum(float(loss_at(model, ids, at, length)) for at in starts.unsqueeze(1)) / len(starts)


def fine_tune(model: GPT2, tokens: list[int], options: argparse.Namespace) -> None:
    cut, length = len(tokens) * 9 // 10, options.length
    ids, held_out = paddle.to_tensor(tokens[:cut]), paddle.to_tensor(tokens[cut:])
    print(f"held-out loss before: {held_out_loss(model, held_out, length):.4f}", flush=True)
    optimizer = paddle.optimizer.AdamW(
        options.learning_rate, parameters=model.parameters(), grad_clip=nn.ClipGradByGlobalNorm(1.0)
    )
    model.train()
    progress = trange(options.steps, desc="fine-tuning", unit="step")
    for _ in progress:
        loss = loss_at(model, ids, paddle.randint(0, cut - length, [options.batch]), length)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        progress.set_postfix_str(f"loss {float(loss):.3f}", refresh=False)
    model.eval()
    print(f"held-out loss after: {held_out_loss(model, held_out, length):.4f}")


def save(model: GPT2, source: Path, folder: Path) -> None:
    paddle.save_safetensors(model.state_dict(), folder / "model.safetensors")
    if not folder.samefile(source):
        for name in FILES[:2]:
            shutil.copyfile(source / name, folder / name)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", default="distilbert/distilgpt2", help="a folder, or a name on Hugging Face")
    add("--prompt", default="The boat left the harbour at dawn, and")
    add("--tokens", type=int, default=40, help="how many to write (default 40)")
    add("--temperature", type=float, default=0.8, help="0 takes the likeliest token")
    add("--seed", type=int, default=0)
    add("--fine-tune", type=Path, metavar="TEXT_FILE", help="its last tenth is held out")
    add("--steps", type=int, default=50)
    add("--batch", type=int, default=4)
    add("--length", type=int, default=64, help="of a training window, in tokens")
    add("--learning-rate", type=float, default=1e-4)
    add("--save", type=Path, metavar="FOLDER", help="for --model, later")
    return parser


def main() -> None:
    parser = make_parser()
    options = parser.parse_args()
    if min(options.steps, options.batch, options.length) <= 0:
        parser.error("--steps, --batch and --length must be positive")
    if min(options.tokens, options.temperature) < 0:
        parser.error("--tokens and --temperature must not be negative")
    try:
        text = options.fine_tune.read_text("utf-8-sig") if options.fine_tune else None
    except (OSError, UnicodeDecodeError) as error:
        parser.error(f"cannot read {options.fine_tune}: {error}")
    try:
        folder = locate(options.model)
        model = load(folder)
    except (OSError, ValueError) as error:
        parser.error(f"cannot load {options.model}: {error}")
    tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8-sig"))
    if hasattr(tokenizer, "compile"):  # Since tokenizers 1.0, only a compiled one encodes.
        tokenizer = tokenizer.compile()
    prompt = tokenizer.encode(options.prompt).ids
    if not prompt or len(prompt) + options.tokens > model.context:
        parser.error(f"the prompt must not be empty, and with --tokens must fit {model.context}")
    if options.save:
        options.save.mkdir(parents=True, exist_ok=True)

    paddle.seed(options.seed)
    if text is not None:
        tokens = tokenizer.encode(text).ids
        if options.length > min(model.context, len(tokens) // 10 - 1):
            parser.error(
                f"--length must fit the context of {model.context} tokens, "
                f"and a tenth of the text's {len(tokens)}"
            )
        fine_tune(model, tokens, options)
    if options.save:
        save(model, folder, options.save)
    print(tokenizer.decode(generate(model, prompt, options.tokens, options.temperature)))


if __name__ == "__main__":
    main()
