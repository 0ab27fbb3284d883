"""Optimizers on dense gradients, and what else surrounds a training loop."""

import io
import os

import paddle

from . import attempt, constant, sample


def _steps(algorithm, **options):
    weight = paddle.create_parameter([2, 3], "float32")
    weight.set_value(sample(2, 3).astype("float32"))
    optimizer = algorithm(learning_rate=0.1, parameters=[weight], **options)
    for _ in range(3):
        weight.sin().sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    return weight


def optimizers():
    for name in ("SGD", "Momentum", "Adam", "AdamW"):
        algorithm = getattr(paddle.optimizer, name)
        yield name, _steps(algorithm)
        clip = paddle.nn.ClipGradByGlobalNorm(0.5)
        yield f"{name} decayed and clipped", _steps(algorithm, weight_decay=0.2, grad_clip=clip)


def optimizer_options():
    betas = {"beta1": constant([0.5], "float32"), "beta2": constant([0.7], "float32")}
    yield "tensors as betas", _steps(paddle.optimizer.Adam, **betas)
    yield "rescale_grad", _steps(paddle.optimizer.Momentum, rescale_grad=0.5)
    narrow = {"use_lowprecision_moment": True}
    yield "use_lowprecision_moment", attempt(_steps, paddle.optimizer.AdamW, **narrow)


def seed():
    yield "generator", paddle.seed(1).initial_seed()
    yield "stream", paddle.rand([4])
    paddle.save(paddle.get_rng_state(), file := io.BytesIO())
    first = paddle.rand([4])
    file.seek(0)
    paddle.set_rng_state(paddle.load(file))
    yield "saved state", paddle.rand([4]) == first


def shape_as_text():
    yield "repr", repr(paddle.ones([2, 3]).shape)


def data_loader():
    main = os.getpid()

    class Numbers(paddle.io.Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, at):
            return sample(2, seed=at), int(os.getpid() == main)

    def load(**options):
        return list(paddle.io.DataLoader(Numbers(), **{"batch_size": 2} | options))

    batches = load(num_workers=1, use_shared_memory=False)
    yield "batches", [values for values, _ in batches]
    yield "loaded in this process", [flags for _, flags in batches]
    yield (
        "worker_init_fn",
        attempt(lambda: len(load(num_workers=1, use_shared_memory=False, worker_init_fn=int))),
    )
    yield "shuffle without batches", attempt(lambda: len(load(batch_size=None, shuffle=True)))
