"""Run benchmarks, and put each one's tables between its markers in docs/benchmarks.md."""

import importlib
import re
import sys
import time
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs" / "benchmarks.md"
MARKED = re.compile(r"<!-- (\w+\.\w+) -->\n.*?<!-- end -->", re.DOTALL)

names = [
    name
    for name in MARKED.findall(PAGE.read_text())
    if not sys.argv[1:] or {name, name.split(".")[0]} & set(sys.argv[1:])
]
if not names:
    sys.exit(f"Choose among: {' '.join(MARKED.findall(PAGE.read_text()))}")
for name in names:
    module, function = name.split(".")
    started = time.monotonic()
    tables = getattr(importlib.import_module(f"benchmarks.{module}"), function)()
    print(f"\n{name} ({time.monotonic() - started:.0f} s)\n{tables or 'skipped'}", flush=True)
    if tables:
        section = f"<!-- {name} -->\n{tables}\n<!-- end -->"
        PAGE.write_text(
            MARKED.sub(
                lambda match, name=name, section=section: section if match[1] == name else match[0], PAGE.read_text()
            )
        )
