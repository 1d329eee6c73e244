"""A MkDocs hook: ``<!-- source: examples/NAME.py -->`` becomes that program, folded up."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]


def on_page_markdown(markdown: str, **_: object) -> str:
    def folded(marker: re.Match[str]) -> str:
        block = f"```python\n{(ROOT / marker[1]).read_text(encoding='utf-8')}```"
        return f'??? example "{marker[1]}"\n\n{textwrap.indent(block, "    ")}'

    return re.sub(r"<!-- source: (\S+) -->", folded, markdown)
