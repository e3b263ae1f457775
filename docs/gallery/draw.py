"""Run the examples of docs/gallery.md, and keep a small copy of each picture that it shows."""

import doctest
import os
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image

HERE = Path(__file__).resolve().parent
#: The most pixels across and down, and the most colours, which keep a picture under 30 kB.
SIZE, COLOURS = (900, 480), 256


def blocks(page: str, language: str) -> str:
    """All the page's examples in one language."""
    return "".join(re.findall(f"^```{language}\n(.*?)^```", page, re.M | re.S))


def keep_small_copy(drawn: Path) -> None:
    picture = Image.open(drawn).convert("RGB")
    picture.thumbnail(SIZE, Image.Resampling.LANCZOS)
    picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE).save(HERE / drawn.name, optimize=True)


def main() -> None:
    page = (HERE.parent / "gallery.md").read_text("utf-8")
    # The command must be that of this interpreter, whose environment need not be activated.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for command in re.findall(r"^\$ (.*)", blocks(page, "console"), re.M):
            subprocess.run(["bash", "-o", "pipefail", "-c", command], check=True)
        exec(doctest.script_from_examples(blocks(page, "pycon")), {})
        for name in re.findall(r"\]\(gallery/(\w+\.png)\)", page):
            keep_small_copy(Path(name))


if __name__ == "__main__":
    main()
