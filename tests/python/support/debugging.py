"""What the tests of the debugging tools share."""

import inspect
import re
import subprocess
from pathlib import Path

import oarlock as paddle
from oarlock import nn

HOSTILE = 'a"b\\N\n</script><script>document.title="broken"</script>&lt;{{data}}中文😀'


def line_of(label, filename=None):
    """The number of the line that ends in the comment `label`, in the caller's file."""
    lines = Path(filename or inspect.stack(0)[1].filename).read_text().splitlines()
    (number,) = [i for i, line in enumerate(lines, 1) if line.endswith(f"  # {label}")]
    return number


def names_line(text, label):
    """Whether `text` names that line of the caller's file, as a traceback or as file:line."""
    file = inspect.stack(0)[1].filename
    number = line_of(label, file)
    return re.search(rf'{re.escape(file)}(", line |:){number}\b', text) is not None


class Block(nn.Layer):
    def __init__(self, function):
        super().__init__()
        self.attn = Apply(function)

    def forward(self, x):
        return self.attn(x)


class Apply(nn.Layer):
    def __init__(self, function):
        super().__init__()
        self.fc = nn.Linear(2, 2)
        self.function = function

    def forward(self, x):
        return self.function(self.fc(x))


class Encoder(nn.Layer):
    def __init__(self, function):
        super().__init__()
        self.layers = nn.LayerList([Block(paddle.tanh), Block(paddle.tanh), Block(function)])

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


class Model(nn.Layer):
    """Calls `function` in the Layer encoder.layers.2.attn."""

    def __init__(self, function=paddle.tanh):
        super().__init__()
        self.encoder = Encoder(function)
        self.head = nn.Linear(2, 1)

    def forward(self, x):
        return self.head(self.encoder(x)).sum()


def batch():
    return paddle.to_tensor([[1.0, 2.0], [-3.0, 0.5], [0.25, 1.0]])


class Dump:
    """The only dump in a directory. Graphviz must be able to read both of its graphs."""

    def __init__(self, directory):
        (self.page,) = Path(directory).glob("*_graph.html")
        self.stem = str(self.page).removesuffix("graph.html")
        self.backward = self.read("backward_graph.dot")
        self.forward = self.read("ref_forward_graph.dot")
        self.stacks = self.read("call_stack.log")
        for graph in (self.backward, self.forward):
            # dot's stack overflows on a chain of 100,000 nodes; nop is its parser alone.
            command = ["dot", "-Tcanon"] if len(graph) < 10**6 else ["nop", "-p"]
            done = subprocess.run(command, input=graph.encode(), capture_output=True)
            assert (done.returncode, done.stderr) == (0, b"")

    def read(self, suffix):
        return Path(self.stem + suffix).read_text()

    def nodes(self):
        """The label's lines, by the node's name in DOT."""
        found = re.findall(r'^  (n\d+) \[id="\w+" label="((?:[^"\\]|\\.)*)"', self.backward, re.M)
        return {name: label.split("\\n") for name, label in found}

    def ops(self):
        return sorted(label[0] for label in self.nodes().values())

    def edges(self, graph=None):
        nodes = self.nodes()
        found = re.findall(r'^  (n\d+) -> (n\d+) \[label=" (.*?)"', graph or self.backward, re.M)
        return [(nodes[a][0], nodes[b][0], label.replace("\\n", "")) for a, b, label in found]

    def finding(self, subject):
        (line,) = [x for x in self.stacks.splitlines() if x.startswith("# ") and subject in x]
        return line
