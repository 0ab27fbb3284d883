"""JAX, with the whole step under jax.jit and its state donated."""

from collections.abc import Callable
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

from eager import Run
from workloads import LEARNING_RATE, Problem


def bind_ops(jax: ModuleType) -> SimpleNamespace:
    jnp, lax = jax.numpy, jax.lax

    def conv2d(x: Any, kernel: Any, bias: Any, padding: int) -> Any:
        return lax.conv(x, kernel, (1, 1), "SAME" if padding else "VALID") + bias[:, None, None]

    def cross_entropy(logits: Any, labels: Any) -> Any:
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()

    def derivatives(net: Callable, x: Any, t: Any) -> tuple:
        def slopes(x: Any) -> tuple:
            u, pull_back = jax.vjp(net, x, t)
            u_x, u_t = pull_back(jnp.ones_like(u))
            return u_x.sum(), (u, u_t, u_x)

        u_xx, others = jax.grad(slopes, has_aux=True)(x)
        return *others, u_xx

    def max_pool2d(x: Any, size: int) -> Any:
        window = (1, 1, size, size)
        return lax.reduce_window(x, -jnp.inf, lax.max, window, window, "VALID")

    return SimpleNamespace(
        causal_attention=partial(jax.nn.dot_product_attention, is_causal=True),
        concat=jnp.concatenate,
        conv2d=conv2d,
        cross_entropy=cross_entropy,
        derivatives=derivatives,
        embedding=lambda ids, table: table[ids],
        gelu=partial(jax.nn.gelu, approximate=False),
        layer_norm=lambda x, shape, gain, shift: jax.nn.standardize(x) * gain + shift,
        linear=lambda x, weight, bias: x @ weight + bias,
        max_pool2d=max_pool2d,
        relu=jax.nn.relu,
        sigmoid=jax.nn.sigmoid,
        split=jnp.split,
        tanh=jnp.tanh,
    )


def prepare(jax: ModuleType, problem: Problem) -> Run:
    jnp, tree_map = jax.numpy, jax.tree.map
    loss_of = partial(problem.loss, bind_ops(jax))

    def train(state: tuple, data: list) -> tuple:
        weights, mean, square, count = state
        loss, grads = jax.value_and_grad(loss_of)(weights, *data)
        count += 1
        mean = tree_map(lambda m, g: 0.9 * m + 0.1 * g, mean, grads)
        square = tree_map(lambda v, g: 0.999 * v + 0.001 * g * g, square, grads)

        def update(w: Any, m: Any, v: Any) -> Any:
            m, v = m / (1 - 0.9**count), v / (1 - 0.999**count)
            return w - LEARNING_RATE * m / (jnp.sqrt(v) + 1e-8)

        return (tree_map(update, weights, mean, square), mean, square, count), loss

    data = [jnp.array(a) for a in problem.data]
    if problem.weights:
        step = jax.jit(train, donate_argnums=0)
        weights = tree_map(jnp.array, problem.weights)
        moments = [tree_map(jnp.zeros_like, weights) for _ in range(2)]
        state = (weights, *moments, jnp.zeros((), "float32"))
    else:
        step, state = jax.jit(lambda state, data: (state, loss_of({}, *data))), ()

    def run(steps: int) -> Any:
        nonlocal state
        for _ in range(steps):
            state, result = step(state, data)
        return jax.block_until_ready((state, result))[1]

    return run
