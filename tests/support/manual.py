"""The code in the manual's pages."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def read_code_blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
