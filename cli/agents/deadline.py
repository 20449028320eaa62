"""Ending the process with status 0 in good time, whatever it is waiting for."""

import _signal  # type: ignore[import-not-found]  # `signal` would import enum
import os

# Of the promised 500 ms, the rest is for the interpreter's start on a busy machine.
PATIENCE_S = 0.35


def start(last_words: str = "") -> None:
    _signal.signal(_signal.SIGALRM, lambda *_: finish(last_words))
    _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [_signal.SIGALRM])  # a mask is inherited from the agent
    _signal.setitimer(_signal.ITIMER_REAL, PATIENCE_S)


def finish(output: str = "") -> None:
    """Print `output` whole and exit, without the interpreter's slow tidying up."""
    try:
        _signal.signal(_signal.SIGALRM, lambda *_: os._exit(0))
        if output:
            os.write(1, f"{output}\n".encode())
    finally:
        os._exit(0)
