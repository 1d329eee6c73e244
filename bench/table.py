"""The results of a run: one table for the terminal, and its parts for the pages under docs/."""

import re
from dataclasses import dataclass
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
HEADINGS = ("case", "fastlvq", "compared with", "result", "target")


@dataclass
class Row:
    group: str
    case: str
    ours: str
    others: str = ""
    result: str = ""
    target: str = ""
    met: bool = True
    ratio: float | None = None

    def cells(self):
        target = self.target if self.met else f"{self.target} (missed)"
        return self.case, self.ours, self.others, self.result, target


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            value = seconds / size
            return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def speed_row(group, case, seconds, peer_seconds, target=None):
    """A row with the speed-up over the fastest peer."""
    peer = min(peer_seconds, key=peer_seconds.get)
    ratio = peer_seconds[peer] / seconds
    return Row(
        group,
        case,
        duration(seconds),
        f"{peer} {duration(peer_seconds[peer])}",
        f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×",
        "" if target is None else f"{target:g}×",
        met=target is None or ratio >= target,
        ratio=ratio,
    )


def grouped(rows):
    groups = {}
    for row in rows:
        groups.setdefault(row.group, []).append(row)
    return groups


def terminal_lines(rows):
    widths = [max(map(len, column)) for column in zip(HEADINGS, *map(Row.cells, rows), strict=True)]

    def line(cells):
        return "  " + "  ".join(map(str.ljust, cells, widths)).rstrip()

    yield line(HEADINGS)
    for group, members in grouped(rows).items():
        yield group
        yield from (line(row.cells()) for row in members)


def markdown(rows):
    columns = [c for c in zip(HEADINGS, *map(Row.cells, rows), strict=True) if any(c[1:])]
    lines = [f"| {' | '.join(cells)} |\n" for cells in zip(*columns, strict=True)]
    return "".join([lines[0], "|" + "---|" * len(columns) + "\n", *lines[1:]])


def update_docs(rows):
    """Rewrite what stands between ``<!-- bench: GROUP -->`` and ``<!-- end -->`` in each page."""
    groups = grouped(rows)

    def refreshed(match):
        if match["group"] not in groups:
            return match[0]
        return f"{match['start']}{markdown(groups[match['group']])}<!-- end -->"

    block = re.compile(r"(?P<start><!-- bench: (?P<group>[^\n]+) -->\n).*?<!-- end -->", re.DOTALL)
    for page in DOCS.glob("*.md"):
        text = page.read_text(encoding="utf-8")
        if (new_text := block.sub(refreshed, text)) != text:
            page.write_text(new_text, encoding="utf-8")
