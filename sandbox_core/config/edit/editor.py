"""Changing config files. Any process may do so, and running sessions notice.

A key path is a tuple of keys and list indexes as in sandbox.json, or its dotted spelling. One that
starts with a sandbox which only playpen's file defines is carried out in that file.
"""

import contextlib
import json
import os
from collections.abc import Callable, Sequence
from typing import Any

from ...errors import SaveError, UsageError
from ...locations import Locations
from ...policy.patterns import as_entry, escape_glob
from ...policy.types import Action, Entry, Grant, Scope
from ..dialects import playpen
from ..jsonc import splice
from ..jsonc.parser import Document, KeyPath, parse
from ..jsonc.text import shown
from ..load.named import definitions
from ..load.sources import PLAYPEN, SANDGATE, ConfigFile, config_files, global_files, load_layer, to_layer
from ..load.worktrees import sharing
from ..resolve.file_rules import allowances, is_dot
from ..saving import save_lock
from ..schema.declaration import Key
from ..schema.entry_checks import project_root
from ..schema.grants import check_grant, deny_list_for, list_for, meaning
from ..schema.layers import ALLOW_READ, ALLOW_WRITE, KEPT, Layer, nest
from ..schema.models import SETTINGS, SandboxFile
from ..schema.sections import Access
from ..schema.spellings import LIMITS, entry_name
from ..schema.validation import validate
from ..trust.baseline import Baseline
from ..trust.limits import as_layers
from ..trust.record import TrustRecord, wish_set
from . import spelled
from .transaction import Meant, as_utf8, checked, editing, read_text, rewrite

Keys = str | Sequence[str | int]


class ConfigEditor:
    """A change happens whole, or raises a SandgateError and leaves the file as it was."""

    def __init__(self, locations: Locations) -> None:
        self.locations = locations

    def path(self, scope: Scope, key_path: Keys = ()) -> str:
        """The file that a change at this key path would go to."""
        return self._place(scope, key_path)[0].path

    def grant(self, grant: Grant, scope: Scope) -> None:
        check_grant(grant, self.locations)
        key, rule = list_for(grant), grant.rule
        if key in (ALLOW_READ, ALLOW_WRITE) and is_dot(rule) and self.sandboxes():
            rule = self._entry_for(self.locations.project)  # "." means nothing in a named sandbox
        if scope == Scope.PROJECT and (main := sharing(self.locations)) is not self.locations:
            self._grant_in(main, key, rule)
        else:
            self.add(scope, key, rule)

    def deny(self, action: Action, rule: str, scope: Scope) -> None:
        """A linked worktree's rule goes where its grants do."""
        if (key := deny_list_for(action)) is None:
            raise UsageError(f"There is no deny list for a {action}.")
        ConfigEditor(sharing(self.locations)).add(scope, key, rule)

    def _grant_in(self, main: Locations, key: Key, rule: str) -> None:
        """A linked worktree's grants go to the main one's file, which all of them read."""
        if key in (ALLOW_READ, ALLOW_WRITE) and rule.startswith(".."):
            rule = os.path.normpath(os.path.join(self._entry_for(self.locations.project), rule))
        ConfigEditor(main).add(Scope.PROJECT, key, rule)
        # The path may be a symlink here, and then it is another wish than there.
        here = wish_set([Layer("", {key: [rule]})], self.locations)
        with save_lock(self.locations):
            if not here <= (record := TrustRecord.load(self.locations)).accepted:
                record.accepting(here).save(self.locations)

    def revoke(self, grant: Grant, scope: Scope) -> bool:
        """Whether the scope's sandbox.json had the rule, in any spelling."""
        found = self.remove(scope, list_for(grant), grant.rule)
        if scope == Scope.PROJECT and (main := sharing(self.locations)) is not self.locations:
            found |= ConfigEditor(main).revoke(grant, scope)
        return found

    def set(self, scope: Scope, key_path: Keys, value: Any) -> None:
        """None unsets the key."""
        file, keys = self._place(scope, key_path)
        if file.dialect == PLAYPEN:
            value = playpen.their_value(_keys(key_path), value)
        if value is None:
            self._edit(file, lambda document: spelled.delete(document, keys))
        else:
            if keys[0] == LIMITS:
                # A file with a bad limit still loads, so saving it would not fail.
                validate(
                    parse(json.dumps(nest({tuple(map(str, keys)): _plain(value)})), file.path), SandboxFile
                )
            # Only a single setting is asked for outright. A list may carry entries that were waiting.
            meant = None if isinstance(value, list) else _at(keys)
            self._edit(file, lambda document: spelled.put(document, keys, _plain(value)), meant)

    def unset(self, scope: Scope, key_path: Keys) -> bool:
        file, keys = self._place(scope, key_path)
        return self._edit(file, lambda document: spelled.delete(document, keys))

    def add(self, scope: Scope, key_path: Keys, item: Any) -> None:
        """Append to a list, unless it has the item. A list that was at its default keeps that default."""
        file, keys = self._place(scope, key_path)
        item = _plain(item)

        def edit(document: Document) -> Document:
            to_layer(file, document, self.locations.home)
            lists = {place: spelled.found_at(document, place) for place in spelled.places(document, keys)}
            for current in lists.values():
                if positions := self._positions(keys, current, item):
                    forms.append(_as_list(current)[positions[0]])
                    return document
            # The entries of `credentials.files` have a form of their own, which other tools rely on.
            place = next((place for place in lists if not str(place[-1]).endswith("files")), keys)
            current = spelled.found_at(document, place)
            if current is None:
                kept = [] if is_dot(str(item)) else self._default_in_force(scope, keys)
                return splice.put(document, place, [*kept, item])
            if isinstance(current, list):
                return splice.put(document, (*place, len(current)), item)
            return splice.put(document, place, [current, item])

        forms = [item]
        self._edit(file, edit, lambda wish: wish.key == keys and json.loads(wish.value) in forms)

    def remove(self, scope: Scope, key_path: Keys, item: Any) -> bool:
        """Whether the list had the item."""
        file, keys = self._place(scope, key_path)

        def edit(document: Document) -> Document:
            to_layer(file, document, self.locations.home)
            for place in spelled.places(document, keys):
                current = spelled.found_at(document, place)
                for index in reversed(self._positions(keys, current, _plain(item))):
                    if isinstance(current, list):
                        document = splice.delete(document, (*place, index))
                    else:
                        document = splice.put(document, place, [])
            return document

        return self._edit(file, edit)

    def read(self, scope: Scope) -> dict[str, Any]:
        """The scope's sandbox.json as written, unknown keys included."""
        file = self._place(scope, ())[0]
        document = parse(read_text(file.path)[0] or "", file.path)
        to_layer(file, document, self.locations.home)
        return dict(document.value)

    def layers(self, scope: Scope) -> list[Layer]:
        """Every file of the scope in the shape of sandbox.json, weakest first, trusted or not."""
        return [load_layer(f, self.locations.home) for f in config_files(self.locations) if f.scope is scope]

    def read_raw(self, scope: Scope, key_path: Keys = ()) -> str | None:
        """None if there is no file."""
        return read_text(self.path(scope, key_path))[0]

    def check_raw(self, scope: Scope, text: str) -> list[str]:
        """The warnings for this text, or the error that `write_raw` would raise."""
        return list(checked(self._place(scope, ())[0], text, self.locations).warnings)

    def write_raw(
        self, scope: Scope, text: str | None, expected: str | None, *, path: str | None = None
    ) -> None:
        """Replace a file that still holds `expected`. None for `text` removes it.

        `path`, from `path()`, names another file of the scope, to undo a change that went there.
        """
        file = self._place(scope, ())[0]
        file = next((f for f in config_files(self.locations) if (f.path, f.scope) == (path, scope)), file)

        def change(current: str | None) -> str | None:
            if (current or "") != (expected or ""):
                raise SaveError(f"{file.path} was changed by something else meanwhile. Look at it again.")
            return text

        rewrite(file, self.locations, change)

    def sandboxes(self) -> dict[str, dict[str, Any]]:
        """Each named sandbox in the shape of sandbox.json, whichever file defines it."""
        return {name: sandbox for name, (sandbox, _) in definitions(self.layers(Scope.GLOBAL)).items()}

    def add_sandbox(self, name: str) -> None:
        """A second sandbox makes the first the default, since an ambiguous choice would lock everything."""
        existing = list(self.sandboxes())
        if name in existing:
            raise UsageError(f"There is already a sandbox {shown(name)}. Choose another name.")
        has_default = any(("defaultSandbox",) in layer.values for layer in self.layers(Scope.GLOBAL))

        def edit(document: Document) -> Document:
            if len(existing) == 1 and not has_default:
                document = splice.put(document, ("defaultSandbox",), existing[0])
            if spelled.found_at(document, ("sandboxes", name)) is None:
                document = splice.put(document, ("sandboxes", name), {"projects": []})
            return document

        self._edit(self._place(Scope.GLOBAL, ())[0], edit)

    def remove_sandbox(self, name: str) -> None:
        """Remove it from every global file, along with a default that names it."""
        self._sandbox(name)

        def edit(document: Document) -> Document:
            if spelled.found_at(document, ("defaultSandbox",)) == name:
                document = splice.delete(document, ("defaultSandbox",))
            return spelled.delete(document, ("sandboxes", name))

        for file, layer in zip(global_files(self.locations), self.layers(Scope.GLOBAL), strict=True):
            if ("sandboxes", name) in layer.values or layer.values.get(("defaultSandbox",)) == name:
                self._edit(file, edit)

    def add_project(self, sandbox: str, folder: str, access: Access = "read-write") -> str:
        """Add a folder, or change its access if it is there. Gives its real path."""
        root = self._root(folder)
        if not os.path.isdir(root):
            raise UsageError(f"{root} is not a folder. Create it, or name another.")
        self._sandbox(sandbox)
        file, nested = self._place(Scope.GLOBAL, ("sandboxes", sandbox, "projects"))

        def edit(document: Document) -> Document:
            to_layer(file, document, self.locations.home)
            keys = spelled.places(document, nested)[0]
            current = spelled.found_at(document, keys)
            roots = [project_root(project, self.locations.home) for project in current or ()]
            if root in roots:
                return splice.put(document, (*keys, roots.index(root), "access"), access)
            project = {"root": _plain(self._entry_for(root)), "access": access}
            if current is None:
                return splice.put(document, keys, [project])
            return splice.put(document, (*keys, len(current)), project)

        self._edit(file, edit)
        return root

    def _sandbox(self, name: str) -> None:
        if name not in (known := self.sandboxes()):
            others = f"There are {', '.join(map(shown, known))}." if known else "Add one first."
            raise UsageError(f"There is no sandbox {shown(name)}. {others}")

    def _root(self, folder: str) -> str:
        return os.path.realpath(allowances([Entry(escape_glob(folder), "")], self.locations)[0].anchor)

    def _entry_for(self, path: str) -> str:
        return as_entry(path, project="/", home=self.locations.home)

    def _edit(
        self, file: ConfigFile, edit: Callable[[Document], Document], meant: Meant | None = None
    ) -> bool:
        return rewrite(file, self.locations, editing(file.path, edit), meant)

    def _place(self, scope: Scope, key_path: Keys) -> tuple[ConfigFile, KeyPath]:
        keys = _keys(key_path)
        if scope == Scope.SESSION:
            raise UsageError("Only the project and global scopes have a file.")
        path = self.locations.global_config if scope == Scope.GLOBAL else self.locations.project_config
        if scope == Scope.GLOBAL and len(keys) > 1 and keys[0] == "sandboxes":
            _, source = definitions(self.layers(Scope.GLOBAL)).get(str(keys[1]), (None, path))
            file = next(file for file in global_files(self.locations) if file.path == source)
            return file, playpen.their_keys(keys) if file.dialect == PLAYPEN else keys
        return ConfigFile(path, Scope(scope), SANDGATE), keys

    def _default_in_force(self, scope: Scope, keys: KeyPath) -> list[str]:
        """A global list serves every project, so this project's files have no say in it."""
        default = next((setting.default for key, setting in SETTINGS.items() if key == keys), None)
        if not default or not isinstance(default, list):
            return []
        layers = self.layers(Scope.GLOBAL) + (self.layers(Scope.PROJECT) if scope == Scope.PROJECT else [])
        if scope == Scope.PROJECT and (limits := Baseline.load(self.locations).limits):
            # A list that the file has lost still replaces the default, and a grant must not lift that.
            layers += as_layers((each for each in limits if each.key == keys and "." not in each.value), KEPT)
        return default if all(keys not in layer.values for layer in layers) else []

    def _positions(self, keys: KeyPath, current: Any, item: Any) -> list[int]:
        wanted = meaning(keys, item, self.locations)
        found = []
        for index, entry in enumerate(_as_list(current)):
            # Under another spelling of the key, a malformed entry is only a warning.
            with contextlib.suppress(UsageError):
                if meaning(keys, entry_name(entry), self.locations) == wanted:
                    found.append(index)
        return found


def _keys(key_path: Keys) -> KeyPath:
    return tuple(key_path.split(".")) if isinstance(key_path, str) else tuple(key_path)


def _at(keys: KeyPath) -> Meant:
    return lambda wish: wish.key == keys


def _plain(value: Any) -> Any:
    """Enums as their text, and tuples as lists."""
    try:
        return json.loads(as_utf8(json.dumps(value, allow_nan=False, ensure_ascii=False)))
    except ValueError:
        raise UsageError(f"{value!r} cannot be stored in a config file.") from None


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
