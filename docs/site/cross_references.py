"""A Griffe extension: a role in a docstring, such as :class:`GLVQ`, links to the reference."""

import functools
import re

import griffe

ROLE = re.compile(r":(?:attr|class|func|meth|mod):`([\w.]+)`")


class CrossReferences(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: object) -> None:
        public = [pkg, *(module for module in pkg.modules.values() if module.exports)]

        def link(owners: list[griffe.Object], role: re.Match[str]) -> str:
            name, head = role[1], role[1].partition(".")[0]
            homes = (f"{home.path}." for home in [*owners, *public] if head in home.all_members)
            return f"[`{name}`][{next(homes, '')}{name}]"

        def rewrite(thing: griffe.Object, owners: list[griffe.Object]) -> None:
            if text := thing.docstring:
                text.value = ROLE.sub(functools.partial(link, owners), text.value)
            if not thing.is_module and not thing.is_class:
                return
            for name, member in thing.all_members.items():
                is_ours = not member.is_alias or member.target_path.startswith(pkg.name)
                if is_ours and name in (thing.exports or [name]) and not name.startswith("_"):
                    # `study` is one function in `plot` and another in `inspection`.
                    rewrite(member, [thing, *owners])

        rewrite(pkg, [])
