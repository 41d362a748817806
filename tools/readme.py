"""Generate README.md from nbs/index.ipynb. Unlike nbdev_readme, this does not require Quarto."""

import json
import re
from pathlib import Path
from typing import Any


def render_cell(cell: dict[str, Any]) -> list[str]:
    source = "".join(cell["source"])
    if cell["cell_type"] == "markdown":
        return [source]
    blocks = [] if re.match(r"#\s?\| (echo: false|hide)", source) else [f"```python\n{source}\n```"]
    for output in cell["outputs"]:
        mime_bundle = output.get("data", {"text/plain": output.get("text", "")})
        plain_text = "".join(mime_bundle["text/plain"]).rstrip()
        blocks.append(
            "".join(mime_bundle["text/markdown"]) if "text/markdown" in mime_bundle else f"```text\n{plain_text}\n```"
        )
    return blocks


cells = json.loads(Path("nbs/index.ipynb").read_text(encoding="utf-8"))["cells"]
readme_text = "\n\n".join(block for cell in cells for block in render_cell(cell))
readme_text = re.sub(r'(\]\(|<img src=")(?!https?:|#)', r"\1nbs/", readme_text)
Path("README.md").write_text(
    f"<!-- Made from nbs/index.ipynb by 'make export'. -->\n\n{readme_text}\n", encoding="utf-8"
)
