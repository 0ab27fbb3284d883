"""Which of Paddle's public names Oarlock has. tools/paddle_names.txt lists Paddle's."""

import pkgutil
import textwrap

from oarlock._compat import is_placeholder
from support.public_names import paddle_names, public_modules

INTRODUCTION = """\
# Paddle's names in Oarlock

Oarlock has {} of the {} public names of Paddle 3.3.1: those in a module's `__all__`, and the
attributes of `Tensor`. A name that is there may still [differ](../paddle.md).

| Namespace | Oarlock | Paddle |
|---|--:|--:|
"""


def missing_from(namespace: str, names: list[str]) -> list[str]:
    try:
        owner = pkgutil.resolve_name(namespace)
    except AttributeError:
        return names
    return [
        name for name in names if not hasattr(owner, name) or is_placeholder(getattr(owner, name))
    ]


def outputs() -> dict[str, str]:
    public_modules()  # Some names are modules, which exist only once they are imported.
    rows, lists, present, total = [], [], 0, 0
    for namespace, names in paddle_names().items():
        title, missing = namespace.replace("oarlock", "paddle", 1), missing_from(namespace, names)
        rows.append(f"| `{title}` | {len(names) - len(missing)} | {len(names)} |\n")
        present, total = present + len(names) - len(missing), total + len(names)
        if missing:
            words = textwrap.fill(" ".join(f"`{name}`" for name in missing), 120)
            lists.append(f"\n### {title}\n\n{words}\n")
    text = INTRODUCTION.format(f"{present:,}", f"{total:,}") + "".join(rows)
    return {"docs/api/coverage.md": text + "\n## Missing\n" + "".join(lists)}
