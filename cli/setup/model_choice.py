"""Choosing a model. Nothing is spent before the person has seen the cost and agreed."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, NoReturn, TypedDict

import click

from reflectd.cli.client.rpc import call
from reflectd.cli.views.output import confirm, counted, emit, is_interactive, plain, say, styled
from reflectd.config import routes
from reflectd.config.editing import update_settings
from reflectd.config.errors import ReflectdError
from reflectd.config.loading import load_settings
from reflectd.config.model_url import ADVISED_CONTEXT_TOKENS, LONGER_CONTEXT, api_base, is_local, shown
from reflectd.config.paths import Paths

if TYPE_CHECKING:
    from reflectd.config.replies.models import EstimateJson, OfferJson, SpendingJson, TrialJson


_NONE_FOUND = (
    "Found no model: no llama.cpp, Ollama, LM Studio or vLLM on its usual port, and none of OpenCode, Claude Code and "
    "Codex on PATH. Start one, or give --url."
)


@dataclass(frozen=True)
class ModelOptions:
    """The keys of [model] that say which one it is."""

    url: str = ""
    name: str = ""
    api_key_env: str = ""
    agent: str = ""

    def __str__(self) -> str:
        if self.url:
            return f"{self.name or 'the model'} at {shown(self.url)}"
        return f"{self.name or 'the default model'} through {self.agent}"


class Cost(TypedDict):
    """What it would take a model to read the history so far."""

    calls: int
    tokens: int
    days: int | None  # None if a cap of 0 allows nothing
    daily_calls: int
    daily_tokens: int


@dataclass(frozen=True)
class _Candidate:
    options: ModelOptions
    agent_path: tuple[str, ...] = ()
    forwards_to: str = ""  # the host that gets the text, if the server only passes it on
    problem: str = ""

    @classmethod
    def of(cls, offer: OfferJson, wanted: ModelOptions) -> _Candidate:
        options = ModelOptions(offer["url"], offer["name"] or wanted.name, wanted.api_key_env, offer["agent"])
        return cls(options, tuple(offer["agent_path"]), offer["forwards_to"], offer["problem"])

    @property
    def settings(self) -> dict[str, object]:
        return asdict(self.options) | {"agent_path": self.agent_path}

    def __str__(self) -> str:
        return str(self.options)

    def as_json(self) -> dict[str, object]:
        url = self.options.url
        return self.settings | {"url": url and shown(url), "forwards_to": self.forwards_to or None}


def remove_model(paths: Paths, *, dry_run: bool, as_json: bool) -> None:
    """The caps stay, for the next model."""
    current = load_settings(paths).settings.model
    has_model = bool(current.url or current.agent)
    if has_model and not dry_run:
        _write(paths, _Candidate(ModelOptions()))
    ending = "The model would be removed." if dry_run else "The model is removed. Its lessons stay."
    report = {"applied": has_model and not dry_run, "model": None}
    emit(report, as_json, lambda _: say(ending if has_model else "No model is set."))


def set_up_model(paths: Paths, wanted: ModelOptions, *, dry_run: bool, yes: bool, as_json: bool) -> None:
    def tell(text: str) -> None:
        if not as_json or not (yes or dry_run):  # whoever is asked must see the cost
            click.echo(text, err=as_json)

    _check(wanted)
    estimate = call(routes.LEARNING_ESTIMATE)
    found = _candidates(wanted)
    chosen = _pick(found) if is_interactive() and not (yes or dry_run or as_json) else found[0]
    backlog = cost(estimate, call(routes.MODELS_SPENDING, days=1))
    report: dict[str, object] = {
        "applied": False,
        "found": [each.as_json() for each in found],
        "model": chosen.as_json(),
    }
    report |= {"backlog": backlog, "trial": None}
    tell(_proposal(chosen, found, backlog))
    if not dry_run:
        confirm("Try it on a short bundled sample, in one call?", yes)
        model = chosen.options
        report["trial"] = trial = call(
            routes.MODELS_TRIAL,
            url=model.url,
            name=model.name,
            api_key_env=model.api_key_env,
            agent=model.agent,
            agent_path=chosen.agent_path,
        )
        tell(_trial(trial))
        if (context := trial["context_tokens"]) and context < ADVISED_CONTEXT_TOKENS:
            tell(
                styled(
                    f"Its context is only {context:,} tokens, so it needs many more calls. {LONGER_CONTEXT}", "yellow"
                )
            )
        confirm("Learn from your history with this model?", yes)
        _write(paths, chosen)
        report["applied"] = True
    ending = "Nothing was changed or spent." if dry_run else "Done. `reflectd run` starts on the backlog now."
    emit(report, as_json, lambda _: say(f"\n{ending}"))


def offer_model(paths: Paths) -> bool:
    """Offer a model that this machine already has, if it has one. True if the person accepted."""
    if not (found := _proposable(_on_this_machine())):
        return False
    say("\nA model would find more: corrections, and what you said only once.\n")
    say(_proposal(found[0], found, cost(call(routes.LEARNING_ESTIMATE), call(routes.MODELS_SPENDING, days=1))))
    if not click.confirm("\nLearn from your history with a model?", default=False):
        say("Nothing was spent. `reflectd setup model` chooses one later.")
        return False
    chosen = _pick(found)
    if chosen != found[0] and not click.confirm(f"{_privacy(chosen)} Go on?", default=False):
        return False
    _write(paths, chosen)
    return True


def cost(estimate: EstimateJson, spending: SpendingJson) -> Cost:
    calls, tokens = estimate["calls"], estimate["tokens"]
    daily_calls, daily_tokens = spending["daily_calls"], spending["daily_tokens"]
    days = math.ceil(max(calls / daily_calls, tokens / daily_tokens)) if daily_calls and daily_tokens else None
    return {"calls": calls, "tokens": tokens, "days": days, "daily_calls": daily_calls, "daily_tokens": daily_tokens}


def _check(wanted: ModelOptions) -> None:
    if wanted.url and wanted.agent:
        raise click.UsageError("Give --url or --agent, not both.")
    if wanted.api_key_env and not wanted.url:
        raise click.UsageError("--key-env goes with --url.")
    # The value is not repeated: it may be the key itself.
    if wanted.api_key_env and not (re.fullmatch(r"\w+", wanted.api_key_env) and os.environ.get(wanted.api_key_env)):
        raise ReflectdError("--key-env takes the name of a variable that is set, such as OPENAI_API_KEY, not the key.")
    if wanted.url:
        api_base(wanted.url)


def _candidates(wanted: ModelOptions) -> list[_Candidate]:
    if wanted.agent:
        return [_installed(wanted)]
    if wanted.url:
        return _served(wanted)
    found = _on_this_machine()
    if not wanted.name:
        return _proposable(found) or _refuse(found)
    if named := [each for each in found if each.options.name in (wanted.name, f"{wanted.name}:latest")]:
        return named
    raise ReflectdError(f"No server on this machine has {wanted.name}. Give --url or --agent too.")


def _installed(wanted: ModelOptions) -> _Candidate:
    if not (offer := call(routes.MODELS_INSTALLED, agent=wanted.agent, path=_own_path())):
        raise ReflectdError(f"There is no {wanted.agent} on PATH. Install it, or add its directory to core.path_extra.")
    if offer["problem"]:
        raise ReflectdError(offer["problem"])
    return _Candidate.of(offer, wanted)


def _served(wanted: ModelOptions) -> list[_Candidate]:
    offers = call(routes.MODELS_SERVED, url=wanted.url, name=wanted.name, api_key_env=wanted.api_key_env)
    found = [_Candidate.of(offer, wanted) for offer in offers]
    if wanted.name or not found:
        return found or [_Candidate(wanted)]
    if len(found) > 1 and not is_local(api_base(wanted.url)):  # their prices differ too much to take the first
        raise ReflectdError(f"{shown(wanted.url)} has {len(found)} models, such as {offers[0]['name']}. Give --name.")
    return _proposable(found) or _refuse(found)


def _on_this_machine() -> list[_Candidate]:
    return [_Candidate.of(offer, ModelOptions()) for offer in call(routes.MODELS_OFFERS, path=_own_path())]


def _own_path() -> str:
    """Without relative directories, which would mean others to the daemon."""
    return os.pathsep.join(map(os.path.abspath, os.get_exec_path()))


def _proposable(found: Sequence[_Candidate]) -> list[_Candidate]:
    """Whoever runs their own server does not expect it to pass history on, so one that does must be named."""
    return [each for each in found if not (each.forwards_to or each.problem)]


def _refuse(found: Sequence[_Candidate]) -> NoReturn:
    reasons = [
        each.problem or f"{each} runs at {each.forwards_to}; to send history there, give --name {each.options.name}."
        for each in found
    ]
    raise ReflectdError(" ".join(["Found no model to propose.", *reasons]) if found else _NONE_FOUND)


def _pick(found: Sequence[_Candidate]) -> _Candidate:
    if len(found) == 1:
        return found[0]
    for number, each in enumerate(found, 1):
        say(f"{number:>3}  {plain(each)}")
    choice: int = click.prompt("Which one?", default=1, type=click.IntRange(1, len(found)))
    return found[choice - 1]


def _privacy(chosen: _Candidate) -> str:
    url, agent = chosen.options.url, chosen.options.agent
    if chosen.forwards_to:
        return f"Redacted history goes to {chosen.forwards_to}: the server only passes it on."
    if url:
        return f"Redacted history goes to {api_base(url).host}."
    return f"Redacted history goes to {agent}'s provider, on your account there."


def _proposal(chosen: _Candidate, found: Sequence[_Candidate], backlog: Cost) -> str:
    days = "which the caps do not allow" if backlog["days"] is None else f"over {counted(backlog['days'], 'day')}"
    waiting = f"{counted(backlog['calls'], 'call')} and about {counted(backlog['tokens'], 'token')}, {days}"
    rows = [
        ("Model", styled(chosen, bold=True)),
        *(("Also here", plain(each)) for each in found if each != chosen),
        ("Privacy", plain(_privacy(chosen))),
        ("Backlog", waiting if backlog["calls"] else "none in the history read so far"),
        ("Caps", f"{counted(backlog['daily_calls'], 'call')} and {counted(backlog['daily_tokens'], 'token')} a day"),
    ]
    return "\n".join(styled(f"{label:<11}", dim=True) + text for label, text in rows)


def _trial(trial: TrialJson) -> str:
    spent = f"\nFor {counted(trial['tokens'], 'token')}, it learned"
    if not trial["titles"]:
        return styled(f"{spent} nothing from a sample that has lessons. A larger model would do better.", "yellow")
    return "\n".join([f"{spent} from the sample:", *(f"  {plain(title)}" for title in trial["titles"])])


def _write(paths: Paths, chosen: _Candidate) -> None:
    update_settings(paths, "model", {key: value or None for key, value in chosen.settings.items()})
