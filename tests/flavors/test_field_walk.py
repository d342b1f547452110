"""Every spec field of upstream's Azure CRDs has an effect, or is refused by name.

Each field is left out and set to sample values, among the neighbours that it requires. It has an
effect if two of those give different outcomes. The manual lists the fields that have none.
"""

import copy
from collections import Counter

import yaml
from pydantic import ValidationError

from tests.flavors.field_outcomes import Refused, outcome, rolls
from tests.flavors.field_samples import NEIGHBOURS, PLAIN, sample_values
from tests.flavors.manual import (
    EFFECT,
    ONE_VALUE,
    REFUSED,
    SECTION,
    STAMPED,
    UNREAD,
    entry_for,
    listed_fields,
)
from tests.provider.test_desired import schema_problems
from tests.support.shared import shared

ABSENT = object()


def crds():
    """Each kind with its spec's schema. A kind's older version must have the same fields."""
    for file in sorted(shared("upstream", "crds").glob("infrastructure.*")):
        crd = yaml.load(file.read_text(), yaml.CSafeLoader)["spec"]
        first, *others = (
            version["schema"]["openAPIV3Schema"]["properties"]["spec"]
            for version in crd["versions"]
        )
        assert all(other == first for other in others)
        yield crd["names"]["kind"], first


def leaves(schema, path=()):
    """The path to each leaf. A step is a name with its schema."""
    inner = schema.get("items", schema)
    is_empty = inner == {"type": "object"}
    if "properties" not in inner and not is_empty:
        yield path
    for name, field in inner.get("properties", {}).items():
        yield from leaves(field, (*path, (name, field)))


def overlay(base, more):
    if isinstance(base, list):
        return [overlay(base[0], more[0])]
    if not isinstance(base, dict):
        return more
    return base | {key: overlay(base.get(key), value) for key, value in more.items()}


def known(value, schema):
    """Without what the schema lacks: a template has fewer fields than its instance."""
    if "items" in schema:
        return [known(each, schema["items"]) for each in value]
    fields = schema.get("properties")
    return {k: known(v, fields[k]) for k, v in value.items() if k in fields} if fields else value


def complete(kind, node, schema, dotted):
    for name in schema.get("required", ()):
        field, inner = schema["properties"][name], f"{dotted}.{name}"
        if "properties" in field:
            complete(kind, node.setdefault(name, {}), field, inner)
        elif name not in node:
            node[name] = sample_values(kind, inner, field)[0]


def trials(kind, schema, path):
    """Specs that differ in this field alone."""
    instance, dotted = kind.removesuffix("Template"), ".".join(name for name, _ in path)
    own, spec = dotted.removeprefix(STAMPED), PLAIN[instance]
    in_pool = kind == "AzureMachinePool" and own.startswith("template.")
    for start, neighbours in NEIGHBOURS:
        if own.removeprefix("template." * in_pool).startswith(start):
            spec = overlay(spec, {"template": neighbours} if in_pool else neighbours)
    spec = known(spec if instance == kind else {"template": {"spec": spec}}, schema)
    for value in (*sample_values(instance, own, path[-1][1]), ABSENT):
        node = trial = copy.deepcopy(spec)
        for name, field in path[:-1]:
            node = node.setdefault(name, [{}])[0] if "items" in field else node.setdefault(name, {})
            complete(instance, node, field.get("items", field), name)
        if path[-1][0] == "id":
            node.pop("name", None)  # An id stands for the name.
        node[path[-1][0]] = value
        if value is ABSENT:
            del node[path[-1][0]]
        yield trial


async def verdict(kind, schema, path, built):
    dotted = ".".join(name for name, _ in path)
    *specs, without = trials(kind, schema, path)
    outcomes, refused = [], 0
    for spec in (*specs, without):
        try:
            outcomes.append(await outcome(kind, spec))
        except Refused as refusal:
            refused += spec is not without and is_named(dotted, refusal.args)
        except ValidationError as error:
            places = ([s for s in each["loc"][1:] if isinstance(s, str)] for each in error.errors())
            refused += spec is not without and is_named(dotted, map(".".join, places))
        if outcomes and outcomes[0] != outcomes[-1]:
            if not kind.endswith("Template"):
                built |= {repr((each.id, each.body)): each for each in outcomes[0][0]}
            return EFFECT
    if refused == len(specs):
        return REFUSED
    if outcomes and (refused or len(path[-1][1].get("enum", ())) == 1):
        return EFFECT if await counts_by_being_there(kind, specs[0], path) else ONE_VALUE
    return EFFECT if kind == "AzureMachinePool" and rolls(specs) else UNREAD


def is_named(dotted, paths):
    return any(f"{dotted}.".startswith(f"{each}.") for each in paths)


async def counts_by_being_there(kind, spec, path):
    """Whether a required field that has one value switches on the part that it is in."""
    if len(path) < 2 or path[-1][0] not in path[-2][1].get("required", ()):
        return False
    holder = bare = copy.deepcopy(spec)
    for name, _ in path[:-2]:
        holder = holder[name]
    del holder[path[-2][0]]
    return await outcome(kind, bare) != await outcome(kind, spec)


async def test_each_field_has_an_effect_or_is_listed_in_the_manual_as_what_it_is():
    built = {}
    verdicts = {
        (kind, ".".join(name for name, _ in path)): await verdict(kind, schema, path, built)
        for kind, schema in crds()
        for path in leaves(schema)
    }

    listed = listed_fields()
    said, used = {}, set()
    for kind, path in verdicts:
        entry = entry_for(listed, kind, path)
        said[kind, path] = listed.get(entry, EFFECT)
        used.add(entry)
    wrong = [f"{key}: {found}" for key, found in verdicts.items() if found != said[key]]
    assert not wrong, "\n".join(wrong)
    assert listed.keys() - used == set()

    counts = Counter(verdicts.values())
    assert len(verdicts) > 900
    assert counts[REFUSED] <= 0.05 * len(verdicts)
    share = f"{1 - counts[REFUSED] / len(verdicts):.1%}"
    assert {*map(str, (len(verdicts), *counts.values())), share} <= set(SECTION.split()), counts
    problems = set(schema_problems(list(built.values())))
    assert [each for each in problems if "no schema for this type" not in each] == []
