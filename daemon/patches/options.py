"""The `[reflection]` settings as they hold for one project."""

from msgspec.structs import asdict, replace

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import ProjectReflection, Reflection
from reflectd.store.log.projects import Projects


class PatchOptions:
    def __init__(self, settings: Reflection, projects: Projects) -> None:
        self._settings = settings
        self._projects = projects

    def of(self, project: str) -> Reflection:
        for name, own in self._settings.projects.items():
            if self._projects.canonical(project) in self._projects.matching(name):
                return self._with(own)
        return self._settings

    def enabled_for(self, project: str) -> Reflection:
        if not (options := self.of(project)).enabled:
            name = self._projects.name(project)
            raise ReflectdError(f"Patches are turned off for {name}. Set reflection.enabled to true.")
        return options

    def merges_anywhere(self) -> bool:
        return any(map(merges_automatically, self._sections().values()))

    def warnings(self) -> list[str]:
        return [
            f"{section}.auto_merge stays off, because reliability_gate is false. Turn the gate on, or auto_merge off."
            for section, options in self._sections().items()
            if options.auto_merge and not options.reliability_gate
        ]

    def _sections(self) -> dict[str, Reflection]:
        own = {f"reflection.projects.{name}": self._with(each) for name, each in self._settings.projects.items()}
        return {"reflection": self._settings, **own}

    def _with(self, own: ProjectReflection) -> Reflection:
        given = {key: value for key, value in asdict(own).items() if value is not None}
        # A project's own paths must not be hidden by the general command.
        return replace(self._settings, **({"gate_command": ()} if own.gate_paths else {}) | given)


def merges_automatically(options: Reflection) -> bool:
    return options.enabled and options.auto_merge and options.reliability_gate
