"""Run the benchmarks, or those named, and write their sections of the docs."""

import importlib
import os
import re
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
#: Each section lies between `<!-- name -->` and `<!-- end -->`, and `name.py` writes it.
PAGES = {
    name: page
    for page in (ROOT / "docs/performance.md", ROOT / "docs/counts.md")
    for name in re.findall(r"<!-- (?!end )(\w+) -->", page.read_text())
}


def wrapped(part):
    """A paragraph in lines of the page's width; a table as it is."""
    return part if part.startswith("|") else textwrap.fill(part, 100, break_on_hyphens=False)


def main(names):
    if unknown := set(names) - set(PAGES):
        sys.exit(f"there is no benchmark {min(unknown)}; there are {', '.join(PAGES)}")
    # Before numpy loads: both sides of every ratio get one thread.
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    sys.path.append(str(ROOT / "tests"))
    for name in names or PAGES:
        module = importlib.import_module(name)
        section = "\n\n".join([f"## {module.__doc__.strip()}", *map(wrapped, module.measure())])
        page, start, end = PAGES[name], f"<!-- {name} -->", "<!-- end -->"
        before, after = re.split(f"{start}.*?{end}", page.read_text(), maxsplit=1, flags=re.S)
        page.write_text(f"{before}{start}\n{section}\n{end}{after}")


if __name__ == "__main__":
    main(sys.argv[1:])
