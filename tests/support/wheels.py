"""Checks that an install takes only wheels on every supported platform. `make test-wheels` runs it."""

import itertools
import os
import subprocess
import sys

# Each with the oldest macOS that is checked: onnxruntime's wheels for Python 3.14 on Apple silicon need 14.
PLATFORMS = {
    "x86_64-unknown-linux-gnu": "",
    "aarch64-unknown-linux-gnu": "",
    "x86_64-apple-darwin": "13.0",
    "aarch64-apple-darwin": "14.0",
}
PYTHONS = ("3.11", "3.12", "3.13", "3.14")


def problem(uv, platform, python, extras):
    """Resolves as an installer does, which takes the newest version even as source, then asks for those as wheels."""

    def resolve(*arguments, requirements=""):
        target = ["--python", sys.executable, "--python-platform", platform, "--python-version", python]
        command = [uv, "pip", "compile", "--quiet", "--system-certs", *target, *arguments]
        environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": PLATFORMS[platform]}
        return subprocess.run(command, input=requirements, capture_output=True, text=True, env=environment)

    done = resolve("pyproject.toml", *extras)
    if not done.returncode:
        # zeroconf has no recent wheels for Intel Macs, but builds as pure Python where there is no compiler.
        done = resolve("-", "--only-binary", ":all:", "--no-binary", "zeroconf", requirements=done.stdout)
    return done.stderr if done.returncode else ""


def main(uv):
    failures = 0
    for platform, python, extras in itertools.product(PLATFORMS, PYTHONS, ([], ["--extra", "embed"])):
        found = problem(uv, platform, python, extras)
        print(f"{platform:<26} {python} {' '.join(extras):<14} {found or 'ok'}", flush=True)
        failures += bool(found)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
