"""Tells the time."""

from datetime import UTC, datetime
from typing import Any


def handler(event: dict[str, Any], context: object) -> dict[str, str]:
    return {"now": datetime.now(UTC).isoformat(timespec="seconds")}
