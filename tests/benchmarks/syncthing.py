"""Syncthing, tuned for speed, on a host of a private Ethernet. It is told of nothing beyond that network."""

import os
import shutil
import subprocess
from xml.etree import ElementTree

from tests.benchmarks.dataset import cached
from tests.benchmarks.table import Gap

PORT = 22000
OPTIONS = {
    "listenAddress": f"tcp://0.0.0.0:{PORT}",
    "globalAnnounceEnabled": "false",
    "localAnnounceEnabled": "false",
    "relaysEnabled": "false",
    "natEnabled": "false",
    "stunKeepaliveStartS": "0",
    "urAccepted": "-1",
    "crashReportingEnabled": "false",
    "autoUpgradeIntervalH": "0",
    "startBrowser": "false",
    "setLowPriority": "false",
    "reconnectionIntervalS": "1",
}
WATCHER_DELAY_S = "0.01"


def program(work):
    if found := shutil.which("syncthing"):
        return found
    prefix = work / "syncthing"
    if not prefix.exists() and not shutil.which("micromamba"):
        raise Gap("install Syncthing, or micromamba to fetch it from conda-forge")
    with cached(prefix) as partial:
        if partial:
            partial.rmdir()
            create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix", partial]
            if subprocess.run([*create, "syncthing>=2,<3"], capture_output=True).returncode:
                raise Gap("micromamba could not fetch Syncthing from conda-forge; install it yourself")
    return str(prefix / "bin" / "syncthing")


class Syncthing:
    """It ends with its host's namespace."""

    def __init__(self, program, host, address):
        self.address = address
        self.folder = host.home / "files"
        self.folder.mkdir()
        self._host, self._program = host, program
        self._home = host.home / "syncthing"
        self._log = host.home / "syncthing.log"
        self._run("generate", "--no-port-probing", "--home", self._home)
        self._config = ElementTree.parse(self._home / "config.xml")
        self.id = self._config.find("device").get("id")
        self.version = self._run("--version").split()[1]

    def _run(self, *arguments):
        command = [*self._host.prefix, self._program, *arguments]
        return subprocess.run(command, env=self._host.environment, check=True, capture_output=True, text=True).stdout

    def start(self, peer):
        self._configure(peer)
        command = [*self._host.prefix, self._program, "serve", "--no-upgrade", "--no-restart", "--home", self._home]
        with self._log.open("w") as log:
            subprocess.Popen(command, env=self._host.environment, stdout=log, stderr=log)

    def _configure(self, peer):
        root = self._config.getroot()
        root.find("gui").set("enabled", "false")
        for usual in root.findall("folder"):
            root.remove(usual)
        _set(root.find("options"), OPTIONS)
        _set(ElementTree.SubElement(root, "device", id=peer.id), {"address": f"tcp://{peer.address}:{PORT}"})
        folder = ElementTree.SubElement(root, "folder", id="lessons", path=str(self.folder), type="sendreceive")
        folder.attrib |= {"fsWatcherEnabled": "true", "fsWatcherDelayS": WATCHER_DELAY_S}
        _set(folder, {"pullerDelayS": "0"})
        for device in (self, peer):
            ElementTree.SubElement(folder, "device", id=device.id)
        self._config.write(self._home / "config.xml")

    def has_scanned(self):
        return "Completed initial scan" in self._log.read_text()

    def is_connected(self):
        return any(end.endswith(f":{PORT}") for ends in self._host.connections() for end in ends)

    def file_count(self):
        """Its marker and its unfinished files start with a dot."""
        return sum(not name.startswith(".") for name in os.listdir(self.folder))


def _set(parent, values):
    for name, text in values.items():
        found = parent.find(name)
        (ElementTree.SubElement(parent, name) if found is None else found).text = text
