"""Checking a request's arguments against the annotations of the method that will take them."""

import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

import msgspec


def arguments_of(method: Callable[..., Any], *, without: str) -> type[msgspec.Struct]:
    hints = get_type_hints(method, include_extras=True)
    fields = [
        (name, hints[name], msgspec.NODEFAULT if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(method).parameters.items()
        if name != without
    ]
    return msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
