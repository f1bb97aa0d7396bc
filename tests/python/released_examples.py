"""The examples of the released docs, by names such as "guide 2"."""

import re
from pathlib import Path

_TEXT = (Path(__file__).parent / "released/6884c99/examples.md").read_text()
EXAMPLES = dict(re.findall(r"^## ([^\n]+)\n\n```\w+\n(.*?)^```$", _TEXT, re.S | re.M))
