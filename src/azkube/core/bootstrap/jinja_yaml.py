"""Write YAML that cloud-init will pass through jinja, over the whole text, before it parses it.

A YAML library cannot: it would fold or escape `{{ ds.meta_data["local_hostname"] }}`, and leave
the `{#` of a shell's `${#list[@]}` to open a jinja comment that swallows the rest of the file.
So jinja that is meant for cloud-init is kept byte for byte, and all else is hidden from jinja.
"""

import json
import re
from collections.abc import Callable

# The top-level names of cloud-init's instance data.
_VARIABLE = (
    r"(?<![\w.$])(?:(?:ds|v1|sys_info|system_info|merged_cfg|merged_system_cfg)(?=[.\[])"
    r"|(?:availability_zone|cloud_id|cloud_name|distro|distro_release|distro_version|instance_id"
    r"|kernel_release|local_hostname|machine|platform|public_ssh_keys|python_version|region"
    r"|subplatform|system_platform|variant)(?![\w(]))"
)
_QUOTED = r"""(?:'[^'\n]*'|"[^"\n]*")"""
# An expression that reads instance data, or the usual way of writing a brace: {{ '{{' }}.
_EXPRESSION = re.compile(
    rf"""(\{{\{{(?:[^{{}}\n]*?{_VARIABLE}[^{{}}\n]*| *(?=['"][^'"\n]*[{{}}]){_QUOTED} *)\}}\}})"""
)
# Text with one of these was written as a template throughout, and is left alone.
_STATEMENT = re.compile(
    rf"\{{%[-+]? *(?:(?:if|for|set|with)\b[^%\n]*{_VARIABLE}[^%\n]*%\}}|endraw *[-+]?%\}})"
)
_OPENER = re.compile(r"\{(?=[{%#])")
_PLAIN = re.compile(r"[A-Za-z/][\w./-]*", re.ASCII)
_KEYWORDS = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


def dump(document: dict[str, object]) -> str:
    return "".join(f"{_quoted(key)}:{_node(value, '', _text)}" for key, value in document.items())


def dump_plain(document: dict[str, object]) -> str:
    """For a file that no jinja will see."""

    def text(value: str, indent: str) -> str:
        return value if _is_plain(value) else f'"{_escape(value)}"'

    return "".join(f"{_quoted(key)}:{_node(value, '', text)}" for key, value in document.items())


def _node(value: object, indent: str, text: Callable[[str, str], str]) -> str:
    """What follows a key's colon or an item's dash, where that key or dash is at `indent`."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        entries = (f"{inner}{_quoted(k)}:{_node(v, inner, text)}" for k, v in value.items())
        return "\n" + "".join(entries)
    if isinstance(value, list) and value:
        return "\n" + "".join(f"{inner}- {_node(item, inner, text).lstrip()}" for item in value)
    if isinstance(value, str):
        return f" {text(value, inner)}\n"
    return f" {json.dumps(value)}\n"


def _text(text: str, indent: str) -> str:
    pieces = ["", text, ""] if _STATEMENT.search(text) else _EXPRESSION.split(text)
    has_jinja = len(pieces) > 1
    fits_block = text.strip() and text.replace("\n", "").replace("\t", "").isprintable()
    if not has_jinja and not (fits_block and "\n" in text and not _OPENER.search(text)):
        return _quoted(text)
    if not fits_block:
        return '"' + _join(pieces, _escape, r"\x7B") + '"'
    template = _join(pieces, str, "{{ '{' }}")
    if "\n" in template or "'" in template:
        return _block(template, indent)
    return f"'{template}'"


def _join(pieces: list[str], escape: Callable[[str], str], brace: str) -> str:
    """Put together text (at even places) and jinja, writing as `brace` what would open a tag."""
    written = []
    for place, piece in enumerate(pieces):
        if place % 2 == 0:
            following = "{" if place + 1 < len(pieces) else " "
            piece = _OPENER.sub(lambda _: brace, escape(piece) + following)[:-1]
        written.append(piece)
    return "".join(written)


def _block(text: str, indent: str) -> str:
    body = text.removesuffix("\n")
    lines = "\n".join(indent + line if line else "" for line in body.split("\n"))
    if body.endswith("\n"):
        return f"|2+\n{lines}"
    # cloud-init has jinja drop the line break after a statement, so leave it a spare one.
    spare = "\n" if body.endswith(("%}", "#}")) else ""
    return f"|2{'-' if body == text else ''}\n{lines}{spare}"


def _is_plain(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text)) and text.lower() not in _KEYWORDS


def _quoted(text: str) -> str:
    if _is_plain(text):
        return text
    return '"' + _join([text], _escape, r"\x7B") + '"'


def _escape(text: str) -> str:
    """Python's escapes are a subset of those in YAML's double quotes."""
    return text.encode("unicode_escape").decode().replace('"', r"\"")
