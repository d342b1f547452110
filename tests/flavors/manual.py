"""What the manual says of the fields of upstream's CRDs that change nothing."""

import re

from tests.support.shared import CHECKOUT

EFFECT, REFUSED = "Has an effect", "Refused"
ONE_VALUE, UNREAD = "One possible value", "Written by azkube"
STAMPED = "template.spec."
_MANUAL = (CHECKOUT / "docs" / "manifests.md").read_text()
SECTION = re.search(r"^## Azure fields$(.*?)^## ", _MANUAL, re.MULTILINE | re.DOTALL)[1]


def listed_fields():
    """The heading that each kind and field is listed under."""
    return {
        (kind, path): table.partition("\n")[0]
        for table in SECTION.split("\n### ")[1:]
        for kinds, fields in re.findall(r"^\| (Azure.*?) \| (.*?) \|", table, re.MULTILINE)
        for kind in kinds.split(", ")
        for path in re.findall("`(.*?)`", fields)
    }


def entry_for(listed, kind, path):
    """A row covers what is inside its fields, and its kinds' templates."""
    own, kinds = path.removeprefix(STAMPED), (kind, kind.removesuffix("Template"))
    fitting = (each for each in listed if each[0] in kinds and f"{own}.".startswith(f"{each[1]}."))
    return next(fitting, None)
