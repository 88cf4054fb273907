"""Writes PyFtdi's manual for FTDI's USB adapters (BSD 3-clause) into a folder, as Markdown."""

import re
import sys
from importlib.metadata import distribution
from pathlib import Path

PAGES = (
    "index features pinout installation urlscheme tools eeprom gpio troubleshooting license api/uart api/spi api/i2c"
)

# From reStructuredText, in this order.
REWRITES = {
    r"^\.\. (include::|_|\||figure::|toctree::|code-block::|warning::|note::).*\n( +:.*\n)*": "",
    r"^(\S.*)\n([-=])\2{3,}\n": r"# \1\n",
    r"^(\S.*)\n([~`.'\"])\2{2,}\n": r"## \1\n",
    r"\|I2C\|": "I2C",
    r"\\ :su[bp]:`(\w+)`(\\ )?": r"\1",
    r"(:\w+)+:`([^`<]+?) ?(<[^>]*>)?`": r"\2",
    r"`([^`<]+?)\s?(<[^>]*>)?`_": r"\1",
    r"(?<=[A-Za-z0-9])_\b|``": "",
    # One line to a paragraph or a list item. A table's rows stay apart.
    r"(?<=[^\s=+|])\n {0,3}(?=[\w(])(?!\w+  )": " ",
}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for page in PAGES.split():
        text = distribution("pyftdi").locate_file(f"pyftdi/doc/{page}.rst").read_text(encoding="utf-8")
        for pattern, replacement in REWRITES.items():
            text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
        (folder / f"{Path(page).name}.md").write_text(text.strip() + "\n", encoding="utf-8")
