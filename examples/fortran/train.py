"""Fits a net to the conductivity 1 + u^2, and saves it for heat.f90: python train.py PREFIX."""

import sys

import oarlock as paddle
from oarlock import nn


def main(prefix: str) -> None:
    paddle.seed(0)
    paddle.set_default_dtype("float64")
    net = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1))
    u = paddle.linspace(0, 1, 64, "float64").unsqueeze(1)
    optimizer = paddle.optimizer.LBFGS(
        max_iter=300, line_search_fn="strong_wolfe", parameters=net.parameters()
    )

    def closure() -> paddle.Tensor:
        optimizer.clear_grad()
        loss = nn.functional.mse_loss(net(u), 1 + u**2)
        loss.backward()
        return loss

    optimizer.step(closure)
    print(f"loss {closure().item():.1e}")
    paddle.jit.save(net, prefix, [paddle.static.InputSpec([None, 1], "float64")])


if __name__ == "__main__":
    main(sys.argv[1])
