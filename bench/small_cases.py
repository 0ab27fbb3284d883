"""The everyday calls on small tensors whose cost people notice."""

from cases import Array, Case, case

ADAM = """
weights = [{make} for _ in range(10)]
sum(w.sum() for w in weights).backward()
adam = {adam}
"""


def all_cases() -> list[Case]:
    x, row = Array((8, 16), grad=False), Array((16,), grad=False)
    our_adam = ADAM.format(
        make="P.create_parameter([16], 'float32')", adam="P.optimizer.Adam(parameters=weights)"
    )
    their_adam = ADAM.format(
        make="P.nn.Parameter(P.ones(16))", adam="P.optim.Adam(weights, fused=True)"
    )
    layer, array = "layer = P.nn.Linear(16, 16)", "array = x.numpy().copy()"
    return [
        *(case(code, x=x) for code in ("x * 2.0", "x[3]", "x.reshape([16, 8])", "x.numpy()")),
        case("x.__setitem__(3, v)", x=x, v=row),
        case("x.__setitem__(3, 0.5)", x=row),
        case("x.item()", x=Array((), grad=False)),
        case("P.to_tensor([1.0, 2.0, 3.0]) | P.tensor([1.0, 2.0, 3.0])"),
        case("P.to_tensor(array) | P.tensor(array)", x=x)._replace(setup=(array, array)),
        case("layer(x)", repeatable=False, x=x)._replace(setup=(layer, layer)),
        case("adam.step()")._replace(setup=(our_adam, their_adam)),
    ]
