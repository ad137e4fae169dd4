"""Holds what a benchmark measures against its targets."""

import json

from measure import WORK


class Report:
    """Prints figures as they come, and keeps them for a JSON file."""

    def __init__(self) -> None:
        self.figures: list[dict[str, object]] = []
        self.ratios: list[dict[str, object]] = []

    def figure(self, work: str, who: str, **values: float) -> None:
        self.figures.append({"work": work, "who": who, **values})
        print(f"{work:<34}{who:<17}" + "  ".join(f"{name} {value:.4g}" for name, value in values.items()), flush=True)

    def at_least(self, work: str, what: str, ratio: float, target: float, note: str = "") -> None:
        self.judge(work, what, ratio, f">= {target}", ratio >= target, note)

    def at_most(self, work: str, what: str, ratio: float, target: float) -> None:
        self.judge(work, what, ratio, f"<= {target}", ratio <= target, "")

    def judge(self, work: str, what: str, ratio: float, target: str, met: bool, note: str) -> None:
        self.ratios.append({"work": work, "what": what, "ratio": ratio, "target": target, "met": met, "note": note})

    def finish(self, name: str, **facts: object) -> None:
        """Prints the ratios, and writes everything to .cache/bench/NAME.json."""
        print()
        for row in self.ratios:
            verdict = "met" if row["met"] else "MISSED"
            line = (
                f"{row['work']:<34}{row['what']:<34}{row['ratio']:>7.3f}  {row['target']:<8}{verdict:<8}{row['note']}"
            )
            print(line.rstrip())
        results = {**facts, "figures": self.figures, "ratios": self.ratios}
        (WORK / f"{name}.json").write_text(json.dumps(results, indent=2, default=str) + "\n")
