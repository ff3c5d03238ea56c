"""`anygpu doctor`, as a function."""

import dataclasses
import enum
import json
import os
import sys
import typing
from collections.abc import Iterable
from typing import Any

from . import _native
from ._memory import size_text
from .report import Report

_Path = str | os.PathLike[str]


def doctor(
    *paths: _Path | Iterable[_Path],
    gpu: _Path | None = None,
    code: str | Iterable[str] | None = None,
    cuda: str | None = None,
    reserve: float | str | None = None,
) -> Report:
    """Say whether files, a list of targets or else this interpreter's packages run on each GPU.

    The arguments are those of `anygpu doctor`. Where that exits 2, this raises ValueError.
    """
    files = [file for path in paths for file in ([path] if isinstance(path, str | os.PathLike) else path)]
    listed = code if code is None or isinstance(code, str) else " ".join(code)
    machine = None if gpu is None else os.fspath(gpu)
    sites = [path for path in sys.path if path.endswith(("site-packages", "dist-packages")) and os.path.isdir(path)]
    data, text = _native.doctor(files, machine, listed, cuda, size_text(reserve), sites)
    report: Report = _convert(Report, {**json.loads(data), "text": text})
    return report


def _convert(kind: Any, value: Any) -> Any:
    """Build a value of the annotated type from its JSON form."""
    if isinstance(value, list):
        return [_convert(typing.get_args(kind)[0], item) for item in value]
    if isinstance(value, dict):
        record = next(iter(typing.get_args(kind)), kind)  # The first of `X | None`.
        return record(**{field.name: _convert(field.type, value[field.name]) for field in dataclasses.fields(record)})
    return kind(value) if isinstance(kind, enum.EnumMeta) else value
