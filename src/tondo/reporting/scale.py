"""Where a project's scale comes from."""

from collections.abc import Mapping
from typing import Any, Literal

from tondo.reporting.words import distance

Source = Literal["the scan", "control points", "two points", "markers", "GPS", "the saved rig", "the arm"]


def scale_source(alignment: Mapping[str, Any]) -> tuple[Source | None, float | None]:
    """From the record of an alignment that is in metres: what set the scale, and its standard deviation as a share."""
    deviation, control = alignment.get("scale_sd") or None, alignment.get("control") or {}
    if alignment.get("scan"):
        return "the scan", None
    if control.get("fixed"):
        return "control points", control["scale_deviation"]
    if alignment.get("rescaled"):
        return "two points", None
    if alignment.get("arm"):
        return "the arm", None
    if (alignment.get("markers") or {}).get("size"):
        return "markers", deviation
    if alignment.get("georeference"):
        return "GPS", deviation
    return ("the saved rig" if alignment.get("turntable") else None), deviation


def scan_summary(scan: Mapping[str, Any]) -> str:
    """One line on a scan's registration, from its record."""
    how = (
        "already in the project's frame"
        if scan["already_in_frame"]
        else f"the project moved to it, × {scan['scale']:.5g}"
    )
    if scan["rmse"] is None:
        return how
    return f"{how}. RMS residual {distance(scan['rmse'])}, over {scan['overlap']:.0%} of the photos' points"
