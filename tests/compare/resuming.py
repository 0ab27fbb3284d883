"""Trains on one framework, for test_resume.py: `resuming.py FRAMEWORK start|resume FOLDER`.

`start` trains each run, saves it in FOLDER, and goes on. `resume` goes on from what FOLDER holds.
Both write the losses from there on to FOLDER/start.json or resume.json.
"""

import importlib
import json
import sys
from pathlib import Path

import numpy as np

SAVED_AFTER, COMPARED = 7, 10

# Each schedule changes its rate both before and after the save.
SCHEDULES = {
    "CosineAnnealingDecay": lambda lr: lr.CosineAnnealingDecay(0.02, 12),
    # Paddle begins the cosine anew when it resumes, so the save falls on a restart.
    "CosineAnnealingWarmRestarts": lambda lr: lr.CosineAnnealingWarmRestarts(0.02, SAVED_AFTER),
    "CyclicLR": lambda lr: lr.CyclicLR(0.005, 0.02, 3, mode="triangular2"),
    "LinearLR": lambda lr: lr.LinearLR(0.02, 12),
    "OneCycleLR": lambda lr: lr.OneCycleLR(0.02, 20),
    "ExponentialDecay": lambda lr: lr.ExponentialDecay(0.02, 0.9),
    "InverseTimeDecay": lambda lr: lr.InverseTimeDecay(0.02, 0.2),
    "LambdaDecay": lambda lr: lr.LambdaDecay(0.02, lambda epoch: 0.9**epoch),
    "LinearWarmup": lambda lr: lr.LinearWarmup(lr.CosineAnnealingDecay(0.02, 12), 4, 0, 0.02),
    "MultiStepDecay": lambda lr: lr.MultiStepDecay(0.02, [3, 10], 0.5),
    "MultiplicativeDecay": lambda lr: lr.MultiplicativeDecay(0.02, lambda epoch: 0.9),
    "NaturalExpDecay": lambda lr: lr.NaturalExpDecay(0.02, 0.1),
    "NoamDecay": lambda lr: lr.NoamDecay(256, 9),
    "PiecewiseDecay": lambda lr: lr.PiecewiseDecay([3, 10], [0.02, 0.01, 0.005]),
    "PolynomialDecay": lambda lr: lr.PolynomialDecay(0.02, 14),
    "ReduceOnPlateau": lambda lr: lr.ReduceOnPlateau(0.02, "min", 0.5, 3, threshold=0.9),
    "StepDecay": lambda lr: lr.StepDecay(0.02, 3, 0.5),
}
OPTIMIZERS = [
    ("SGD", {}),
    ("Momentum", {"use_nesterov": True, "weight_decay": 0.01}),
    ("Adam", {}),
    ("Adam", {"amsgrad": True, "beta2": 0.5}),
    ("AdamW", {"weight_decay": 0.1}),
    ("Adagrad", {"initial_accumulator_value": 0.1}),
    ("Adadelta", {"epsilon": 0.1}),
    ("Adamax", {}),
    ("RMSProp", {}),
    ("RMSProp", {"centered": True, "momentum": 0.5}),
    ("Lamb", {}),
    ("NAdam", {}),
    ("RAdam", {"beta2": 0.875}),
    ("ASGD", {"batch_num": 2}),
]
# The optimizer, its options and the schedule, by a name for the run.
RUNS = {
    **{"-".join([name, *more]): (name, more, "LinearWarmup") for name, more in OPTIMIZERS},
    **{f"Adam-{schedule}": ("Adam", {}, schedule) for schedule in SCHEDULES},
    "Rprop": ("Rprop", {"learning_rate": 0.01}, None),
    "LBFGS": ("LBFGS", {"learning_rate": 0.5, "max_iter": 1, "history_size": 5}, None),
    "LBFGS-strong_wolfe": ("LBFGS", {"max_iter": 2, "line_search_fn": "strong_wolfe"}, None),
}


class Run:
    def __init__(self, paddle, algorithm, options, schedule):
        self.paddle, nn = paddle, paddle.nn
        # L-BFGS magnifies rounding errors, so it gets more digits, and the same batch each time.
        self.is_lbfgs = algorithm == "LBFGS"
        self.dtype = "float64" if self.is_lbfgs else "float32"
        paddle.set_default_dtype(self.dtype)
        first = nn.Linear(4, 8, bias_attr=False)
        self.net = nn.Sequential(first, nn.BatchNorm1D(8), nn.Tanh(), nn.Linear(8, 2))
        self.schedule = schedule and SCHEDULES[schedule](paddle.optimizer.lr)
        rate = {"learning_rate": self.schedule} if schedule else {}
        kind = getattr(paddle.optimizer, algorithm)
        self.optimizer = kind(parameters=self.net.parameters(), **rate, **options)

    def draw_weights(self):
        rng = np.random.default_rng(0)
        for layer in (self.net[0], self.net[3]):
            layer.weight.set_value(rng.uniform(-1, 1, layer.weight.shape).astype(self.dtype))

    def step(self, at):
        x = np.random.default_rng(0 if self.is_lbfgs else at).normal(size=(32, 4))
        x, y = (self.paddle.to_tensor(a.astype(self.dtype)) for a in (x, np.sin(2 * x[:, :2])))

        def evaluate():
            self.optimizer.clear_grad()
            loss = (self.net(x) - y).square().mean()
            loss.backward()
            return loss

        if self.is_lbfgs:
            return float(self.optimizer.step(evaluate))
        loss = float(evaluate())
        self.optimizer.step()
        watches_loss = isinstance(self.schedule, self.paddle.optimizer.lr.ReduceOnPlateau)
        if self.schedule:
            self.schedule.step(*[loss] * watches_loss)
        return loss


def main(framework, phase, folder):
    paddle = importlib.import_module(framework)
    losses = {}
    for name, settings in RUNS.items():
        stem = Path(folder, name)
        # The names of tensors are then those of a process that has just begun.
        with paddle.utils.unique_name.guard():
            run = Run(paddle, *settings)
            parts = {f"{stem}.pdparams": run.net, f"{stem}.pdopt": run.optimizer}
            if phase == "start":
                run.draw_weights()
                for at in range(SAVED_AFTER):
                    run.step(at)
                for path, part in parts.items():
                    paddle.save(part.state_dict(), path)
            else:
                for path, part in parts.items():
                    part.set_state_dict(paddle.load(path))
                if run.is_lbfgs and framework == "paddle":
                    # Paddle's set_state_dict drops the history, even that of its own files.
                    run.optimizer.state.update(paddle.load(f"{stem}.pdopt")["state"])
            losses[name] = [run.step(SAVED_AFTER + at) for at in range(COMPARED)]
    Path(folder, f"{phase}.json").write_text(json.dumps(losses))


if __name__ == "__main__":
    main(*sys.argv[1:])
