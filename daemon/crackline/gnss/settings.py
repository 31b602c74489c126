"""GNSS settings; `config.yaml` explains each."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class GnssSettings:
    source: str | None = None
    baud: int = field(default=9600, metadata={"ge": 300, "le": 4_000_000})
    latency_ms: float = field(default=0.0, metadata={"ge": 0, "le": 2000})
    antenna_ahead_m: float = field(default=0.0, metadata={"ge": -30, "le": 30})
    antenna_right_m: float = field(default=0.0, metadata={"ge": -10, "le": 10})
    max_bridge_m: float = field(default=500.0, metadata={"ge": 0, "le": 10_000})
