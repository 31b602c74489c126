"""The monitor's settings; `config.yaml` explains each."""

from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address

MIN_TOKEN_CHARACTERS = 16


@dataclass(frozen=True)
class MonitorSettings:
    host: IPv4Address | IPv6Address = field(default=IPv4Address("127.0.0.1"))
    port: int = field(default=8750, metadata={"ge": 0, "le": 65_535})
    token: str | None = field(default=None, repr=False)
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.token is not None and len(self.token) < MIN_TOKEN_CHARACTERS:
            raise ValueError(f"the token needs {MIN_TOKEN_CHARACTERS} or more characters")
        if self.token is None and not self.host.is_loopback:
            raise ValueError(f"other computers could reach {self.host}, so it needs a token")
