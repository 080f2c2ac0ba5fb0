"""Setting Ansible up as its own command would, with its output and its vaults led to wexec."""

import io
import json
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import ansible.utils.color
from ansible import context
from ansible._internal._templating import _jinja_bits, _lazy_containers
from ansible.parsing import vault
from ansible.parsing.dataloader import DataLoader
from ansible.plugins import loader as plugin_loaders
from ansible.utils.collection_loader import AnsibleCollectionConfig
from ansible.utils.context_objects import CLIArgs
from ansible.utils.display import Display

from . import channel, guard
from .values import Remote, Variables

loader = DataLoader()


def prepare() -> None:
    """Does the part that is the same for all workers, and that imports no plugin of the user's."""
    plugin_loaders.init_plugin_loader()
    ansible.utils.color.ANSIBLE_COLOR = False
    Display().b_cowsay = None
    Display.display = _display
    vault.VaultLib.decrypt = _decrypt
    _lazy_containers.register_known_types(Remote, Variables)
    _jinja_bits._FINALIZE_FAST_PATH_EXACT_MAPPING_TYPES |= {Remote, Variables}
    usual = _jinja_bits._flatten_and_lazify_vars

    def layers(mapping: Any) -> Any:
        if isinstance(mapping, Variables):
            return [_Rendered(mapping)]
        return [mapping] if isinstance(mapping, _Rendered) else usual(mapping)

    _jinja_bits._flatten_and_lazify_vars = layers


def configure(settings: dict[str, Any]) -> None:
    """Tells a new worker of the run."""
    for kind, path in settings["folders"]:
        if kind_loader := getattr(plugin_loaders, f"{kind}_loader", None):
            kind_loader.add_directory(path)
    # A worker imports no module, so a library needs no guard, wherever it is.
    loaders = (it for _, it in plugin_loaders.get_all_plugin_loaders())
    loaders = (it for it in loaders if it.subdir not in ("library", "module_utils"))
    guard.install([path for it in loaders for path in [*it._extra_dirs, *(it.config or [])]])
    AnsibleCollectionConfig.playbook_paths = settings["playbook_folders"]
    extra_vars = (json.dumps(settings["flags"]["extra_vars"], default=str),)
    context.CLIARGS = CLIArgs(settings["flags"] | {"extra_vars": extra_vars})
    Display().verbosity = settings["flags"].get("verbosity", 0)
    secrets = [(label, _Password(number)) for number, label in enumerate(settings["vault_ids"])]
    vault.VaultSecretsContext.initialize(vault.VaultSecretsContext(secrets))
    loader.set_vault_secrets(secrets)


def show_prints() -> None:
    """Passes on what a plugin prints. Ansible does so only for plugins of its main process."""
    if not isinstance(sys.stdout, _Lines):
        sys.stdout, sys.stderr = _Lines(), _Lines()


def _display(
    _: object,
    msg: str,
    color: object = None,
    stderr: bool = False,
    screen_only: bool = False,
    log_only: bool = False,
    *rest: object,
    **options: object,
) -> None:
    if not log_only:
        text = _plain(str(msg).removesuffix("\n"))
        channel.send("warn" if stderr else "show", text.removeprefix("[WARNING]: "))


def _plain(text: str) -> str:
    """Drops colours and moves of the cursor, which wexec would spell out."""
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\r", "", text)


def _decrypt(_: object, ciphertext: str | bytes) -> Any:
    """Has wexec open a vault, so that it knows what to mask."""
    text = ciphertext.decode() if isinstance(ciphertext, bytes) else ciphertext
    return channel.ask("decrypt", "".join(text))


class _Password(vault.VaultSecret):  # type: ignore[misc]
    def __init__(self, number: int) -> None:
        self.number = number

    @property
    def bytes(self) -> Any:
        return channel.ask("vault_password", self.number)


class _Lines(io.StringIO):
    def write(self, text: str) -> int:
        lines, newline, rest = (self.getvalue() + text).rpartition("\n")
        self.seek(0)
        self.truncate()
        super().write(rest)
        if newline:
            channel.send("show", _plain(lines))
        return len(text)


class _Rendered(Mapping[str, Any]):
    """Variables as Ansible's own Jinja sees them. It would otherwise copy them all first."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.rendered: dict[str, Any] = {}

    def __getitem__(self, key: str) -> Any:
        if key not in self.rendered:
            self.rendered[key] = _lazy_containers.lazify_container({key: self.variables[key]})[key]
        return self.rendered[key]

    def __contains__(self, key: object) -> bool:
        return key in self.variables

    def __iter__(self) -> Iterator[str]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)

    def __bool__(self) -> bool:
        return True
