"""One finding of the doctor."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    """A `warn` allows a survey, at some cost. A `skip` does not apply, or could not be tried."""

    name: str
    verdict: Literal["ok", "warn", "fail", "skip"]
    finding: str
    advice: str = ""

    def text(self) -> str:
        advice = f"\n{'':22}-> {self.advice}" if self.advice else ""
        return f"{self.verdict.upper():<6}{self.name:<16}{self.finding}{advice}"


def judge(
    name: str, good: bool, finding: str, advice: str, otherwise: Literal["warn", "fail"] = "fail"
) -> Check:
    return Check(name, "ok", finding) if good else Check(name, otherwise, finding, advice)
