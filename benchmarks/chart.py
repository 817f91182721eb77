"""Draws docs/speed.svg from the yardstick's table in docs/speed.md, so that each figure stands once."""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
LEFT, UNIT, ROW = 100, 44, 28


def chart() -> str:
    table = re.findall(
        r"^\| `(\w+)` \|.*\| \**([\d.]+)\** \| ([\d.]+) \|$",
        (DOCS / "speed.md").read_text(encoding="utf-8").split("\n## ")[1],
        re.MULTILINE,
    )
    width, height = LEFT + UNIT * (int(max(float(times) for _, times, _ in table)) + 3), ROW * (len(table) + 2)
    shapes = [f'<text x="{LEFT}" y="20">Times as fast as the best peer. A mark is the goal.</text>']
    for at, (job, times, goal) in enumerate(table):
        top, end, mark = ROW * at + 36, LEFT + UNIT * float(times), LEFT + UNIT * float(goal)
        colour = "#2f6fdb" if float(times) >= float(goal) else "#d9822b"
        shapes += [
            f'<text x="{LEFT - 8}" y="{top + 14}" text-anchor="end">{job}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{end - LEFT:.0f}" height="18" fill="{colour}"/>',
            f'<path d="M{mark:.0f} {top - 3}v24" stroke="#1b2430" stroke-width="2"/>',
            f'<text x="{max(end, mark) + 6:.0f}" y="{top + 14}">{times}</text>',
        ]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" style="font: 13px sans-serif">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "speed.svg").write_text(chart(), encoding="utf-8")
