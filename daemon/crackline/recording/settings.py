"""The recording's settings; `config.yaml` explains each."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class RecordingSettings:
    enabled: bool = True
    compression: Literal["none", "zstd", "jpeg"] = "none"
    jpeg_quality: int = field(default=90, metadata={"ge": 50, "le": 100})
    segment_frames: int = field(default=50, metadata={"ge": 1, "le": 1000})
    reserve_gb: float = field(default=2.0, metadata={"ge": 0})
    warn_below_km: float = field(default=20.0, metadata={"ge": 0})

    @property
    def lossless(self) -> bool:
        return self.compression != "jpeg"
