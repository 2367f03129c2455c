"""Runs one command, and turns its result or its failure into text and an exit code."""

import atexit
import codecs
import errno
import gc
import io
import json
import os
import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict, is_dataclass
from math import isfinite
from numbers import Integral, Real
from pathlib import PurePath

from tondo.cli.arguments import UsageError, parse
from tondo.cli.commands import choose
from tondo.cli.display import showing_progress
from tondo.errors import TondoError
from tondo.reporting.words import printable

_REMEDIES = {
    errno.ENOSPC: "Free some space, then run the same command to continue.",
    errno.EACCES: "Check its permissions, or choose another folder.",
    errno.EROFS: "Choose a folder that can be written to.",
}
_IN_ASCII = {"±": "+/-", "×": "x", "−": "-", "–": "-", "°": " deg", "²": "^2", "³": "^3", "µ": "u", "…": "..."}
_IN_ASCII |= {"“": '"', "”": '"', "’": "'"}


def main(arguments: Sequence[str] | None = None) -> int:
    started = time.monotonic() - time.process_time()  # the interpreter's own start-up counts against --minutes
    atexit.register(gc.freeze)  # sweeping Numba's objects on the way out would take a quarter of a second
    arguments = sys.argv[1:] if arguments is None else arguments
    as_json = "--json" in arguments  # known before parsing, so that a wrong flag is reported as JSON too
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # see tondo.blas; here no library has been loaded yet
    codecs.register_error("tondo", _spelt_out)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="tondo")
    try:
        command, options = choose(parse(arguments))
        if command.timed:
            options["started"] = started
        with showing_progress(sys.stderr) as progress, redirect_stdout(sys.stderr):
            result = command.call(progress=progress, **options)
    except (TondoError, OSError, MemoryError, KeyboardInterrupt) as error:
        code, message = _explain(error, trains=bool({"run", "train", "compare"} & {*arguments[:1]}))
        _complain(message)
        if as_json:
            _printed(json.dumps({"error": message}))
        return code
    failure = command.failure(result)
    if as_json:
        fields = asdict(result) if is_dataclass(result) and not isinstance(result, type) else {command.function: result}
        shown = _printed(json.dumps(_plain(fields | ({"error": failure} if failure else {}))))
    else:
        shown = _printed("\n".join(map(printable, command.summary(result))))
    if failure:
        _complain(failure)
    return 1 if failure or not shown else 0


def _spelt_out(error: UnicodeError) -> tuple[str, int]:
    """What a legacy encoding lacks, as a Windows pipe's does."""
    assert isinstance(error, UnicodeEncodeError)
    letters = error.object[error.start : error.end]
    return "".join(_IN_ASCII.get(letter) or ascii(letter)[1:-1] for letter in letters), error.end


def _printed(result: str) -> bool:
    try:
        print(result, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again on its way out
        if not isinstance(error, BrokenPipeError):  # whose reader, such as head, has all that it wants
            _complain(f"Cannot print the result: {error.strerror}. Send it somewhere else.")
        return False
    return True


def _complain(message: str) -> None:
    print("tondo:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def _explain(error: BaseException, trains: bool) -> tuple[int, str]:
    match error:
        case KeyboardInterrupt():
            return 130, "Stopped. Run the same command to continue."
        case MemoryError():
            remedy = "train on smaller photos with --downscale" if trains else "use a computer that has more"
            return 1, f"Out of memory. Close other programs, or {remedy}."
        case OSError(errno=int(number), strerror=str(cause)):
            where = f"{error.filename}: " if error.filename else ""
            return 1, f"{where}{cause}. {_REMEDIES.get(number, '')}".strip()
        case _:
            return 2 if isinstance(error, UsageError) else 1, str(error)


def _plain(value: object) -> object:
    """`value` as strict JSON holds it: paths become text, and infinities null."""
    match value:
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case PurePath():
            return str(value)
        case Integral() if not isinstance(value, int):  # NumPy's
            return int(value)
        case Real() if not isinstance(value, int):
            return float(value) if isfinite(value) else None
        case _:
            return value
