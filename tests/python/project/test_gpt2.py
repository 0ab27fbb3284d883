"""The GPT-2 example, against the model written again in NumPy.

The weights are tiny and random. GPT2_MODEL=distilbert/distilgpt2 checks real ones too.
"""

import json
import os
import re
import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers

import oarlock
from op_table.rows.nn.softmax import layer_norm, softmax
from support import ROOT
from test_commands import python

SCRIPT = ROOT / "examples/gpt2.py"
example = SimpleNamespace(**runpy.run_path(str(SCRIPT)))
WORDS = ["row", "your", "boat", "gently", "down", "the", "stream"]
CONFIG = {"n_embd": 24, "n_head": 3, "n_layer": 2, "n_positions": 40, "vocab_size": len(WORDS)}
CONFIG |= {"layer_norm_epsilon": 1e-5, "attn_pdrop": 0.1, "embd_pdrop": 0.1, "resid_pdrop": 0.1}


@pytest.fixture
def tiny(tmp_path):
    rng = np.random.default_rng(0)
    shapes = {key: value.shape for key, value in example.GPT2(CONFIG).state_dict().items()}
    weights = {f"transformer.{k}": rng.normal(0, 0.3, s).astype("f4") for k, s in shapes.items()}
    save_file(weights, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    return tmp_path


def expected_logits(folder, ids):
    config = json.loads((folder / "config.json").read_text())
    stored = load_file(folder / "model.safetensors")
    w = {key.removeprefix("transformer."): value.astype("f8") for key, value in stored.items()}

    def affine(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    def norm(x, name):
        return layer_norm(x, w[f"{name}.weight"], w[f"{name}.bias"])

    x = w["wte.weight"][ids] + w["wpe.weight"][: len(ids)]
    hidden = np.triu(np.full((len(ids), len(ids)), -np.inf), 1)
    for block in (f"h.{i}" for i in range(config["n_layer"])):
        parts = np.split(affine(norm(x, f"{block}.ln_1"), f"{block}.attn.c_attn"), 3, axis=1)
        heads = zip(*(np.split(part, config["n_head"], axis=1) for part in parts), strict=True)
        mixed = [softmax(q @ k.T / np.sqrt(q.shape[1]) + hidden) @ v for q, k, v in heads]
        x = x + affine(np.hstack(mixed), f"{block}.attn.c_proj")
        h = affine(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc")
        h = h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3)))
        x = x + affine(h, f"{block}.mlp.c_proj")
    return norm(x, "ln_f") @ w["wte.weight"].T


@pytest.mark.parametrize("model", ["tiny", *filter(None, [os.getenv("GPT2_MODEL")])])
def test_logits_agree_with_numpy_whole_and_token_by_token(tiny, model):
    folder = tiny if model == "tiny" else example.locate(model)
    net = example.load(folder)
    ids = np.random.default_rng(1).integers(len(net.wte.weight), size=30)
    batch, pasts = oarlock.to_tensor(ids[None]), [[] for _ in net.h]
    pieces = [net(batch[:, :25], pasts), *(net(batch[:, i : i + 1], pasts) for i in range(25, 30))]
    expected = expected_logits(folder, ids)
    for logits in (net(batch), oarlock.concat(pieces, 1)):
        np.testing.assert_allclose(logits[0].numpy(), expected, rtol=0, atol=1e-3)


def test_fine_tuning_learns_a_line_and_the_saved_model_repeats_it(tiny):
    line = " ".join(WORDS)
    (tiny / "song.txt").write_text(f"{line}\n" * 50)
    writing = ["--prompt=row your", "--tokens=5", "--temperature=0"]
    tuning = ["--steps=150", "--length=8", "--learning-rate=0.01", "--save", tiny / "tuned"]
    output = python(SCRIPT, "--model", tiny, "--fine-tune", tiny / "song.txt", *tuning, *writing)
    before, after = map(float, re.findall(r"held-out loss \w+: (\S+)", output))
    assert after < 0.1 < 1 < before
    assert python(SCRIPT, "--model", tiny / "tuned", *writing) == f"{line}\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("model.safetensors", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("config.json", json.dumps(CONFIG | {"n_layer": 3}), "h.2.ln_1.weight"),
        ("config.json", json.dumps(CONFIG | {"model_type": "bert"}), "model_type is 'bert'"),
    ],
)
def test_a_bad_folder_is_explained(tiny, name, content, message):
    (tiny / name).unlink()
    if content:
        (tiny / name).write_text(content)
    assert message in python(SCRIPT, "--model", tiny, status=2)
