"""Draws docs/performance.svg from the last results of the landing, streaming and kafka benchmarks."""

import json
from collections.abc import Iterator
from html import escape

from measure import ROOT, WORK

PEERS = {"landing": "DuckDB", "streaming": "Spark", "kafka": "Kafka"}
WIDTH, LEFT, RIGHT, TOP, ROW = 760, 300, 50, 62, 24


def shares() -> Iterator[tuple[str, float]]:
    """Yields each piece of work, and Logchute's CPU as a share of its peer's."""
    for part, peer in PEERS.items():
        figures = json.loads((WORK / f"{part}.json").read_text())["figures"]
        cpu = {(row["work"], row["who"]): row["cpu"] for row in figures if "cpu" in row}
        for (work, who), theirs in cpu.items():
            # What counts in a start is its time.
            if who == peer and not work.startswith("start"):
                yield f"{peer}: {work}", cpu[work, "Logchute"] / theirs


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}"{attributes}>{escape(words)}</text>'


def main() -> None:
    rows = list(shares())
    unit = (WIDTH - LEFT - RIGHT) / max(1, *(share for _, share in rows))
    bottom = TOP + ROW * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 12}"'
        ' font-family="sans-serif" font-size="13" fill="#1f2933">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(
            16, 26, "Logchute's CPU for the same work, as a share of its peer's", ' font-size="16" font-weight="bold"'
        ),
        text(LEFT + unit, TOP - 12, "the peer", ' text-anchor="middle"'),
        f'<path d="M{LEFT + unit:.0f} {TOP - 6}V{bottom}" stroke="#7b8794" stroke-dasharray="4 3"/>',
    ]
    for number, (label, share) in enumerate(rows):
        y, colour = TOP + ROW * number, "#0f766e" if share <= 1 else "#b45309"
        parts += [
            text(LEFT - 10, y + 13, label, ' text-anchor="end"'),
            f'<rect x="{LEFT}" y="{y}" width="{share * unit:.0f}" height="17" fill="{colour}"/>',
            text(LEFT + share * unit + 6, y + 13, f"{share:.2f}"),
        ]
    (ROOT / "docs" / "performance.svg").write_text("\n".join([*parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
