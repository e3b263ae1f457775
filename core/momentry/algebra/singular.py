"""Singular, where it is installed, for chains of ideals that are too large for `groebner`."""

import shutil
import subprocess
from collections.abc import Iterator, Sequence

from flint import fmpq_mpoly

from momentry.algebra.polynomials import Polynomial, polynomial_ring, substitute
from momentry.errors import MomentryError


def available() -> bool:
    return shutil.which("Singular") is not None


def chain(
    levels: Sequence[Sequence[Polynomial]], weights: Sequence[int], with_basis: bool = False
) -> Iterator[tuple[bool, int, list[Polynomial]]]:
    """As each level of generators is added: whether the ideal grew, and its dimension.

    With ``with_basis``, the last level also brings the reduced basis.
    """
    ring = levels[0][0].context()
    # Singular sees names of our own making, never the user's.
    plain = polynomial_ring(f"x{i}" for i in range(ring.nvars()))
    lines = [
        f"ring r = 0, ({', '.join(plain.names())}), wp({', '.join(map(str, weights))});",
        "short = 0; option(redSB); ideal basis = std(ideal(0)); ideal fresh; int i;",
    ]
    for level in levels:
        generators = ", ".join(str(substitute(p, plain.gens(), plain)) for p in level)
        lines += [
            f"fresh = reduce(ideal({generators}), basis);",
            "if (size(fresh) > 0) { basis = std(slimgb(basis + fresh)); }",
            'print("level " + string(size(fresh)) + " " + string(dim(basis)));',
        ]
    if with_basis:
        lines.append(
            "for (i = 1; i <= size(basis); i++) { print(string(basis[i] / leadcoef(basis[i]))); }"
        )
    command = ["Singular", "--quiet", "--no-rc", "--no-tty", "--no-warn"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdin and process.stdout
        try:
            process.stdin.write("\n".join([*lines, "quit;\n"]))
            process.stdin.close()
            for remaining in reversed(range(len(levels))):
                match process.stdout.readline().split():
                    case ["level", grew, dimension]:
                        rest = process.stdout.readlines() if with_basis and not remaining else []
                        basis = [
                            substitute(fmpq_mpoly(line.strip(), plain), ring.gens(), ring)
                            for line in rest
                        ]
                        yield grew != "0", int(dimension), basis
                    case words:
                        raise MomentryError(f"Singular failed: {' '.join(words) or 'no output'}")
        finally:
            process.kill()
