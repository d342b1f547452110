"""What must hold after each command. Each function yields the ways in which it does not."""

import base64
import re
from collections import Counter

from tests.chaos.azure import group_of, of_type, type_of
from tests.support.azkube import shows_a_bug
from tests.support.others import dig

# The other faults pass by themselves, so no command may stop for them.
CAUSES = {
    "allocation": "AllocationFailed",
    "lock": "ScopeLocked",
    "read-only-lock": "ScopeLocked",
    "policy": "RequestDisallowedByPolicy",
    "failed-operation": "OSProvisioningTimedOut",  # On Azure, mostly a bad image.
}
_SECRET_SHAPES = {
    "a private key": r"PRIVATE KEY-----",
    "an access token": r"\beyJ[\w-]{8,}\.[\w-]{8,}",
    "a bootstrap token": r"(?<![\w.-])(?=[a-z0-9.]*\d)[a-z0-9]{6}\.[a-z0-9]{16}(?![\w-])",
}


def true_cause(status, errors, struck):
    """`struck` holds the kinds of fault that are in the way."""
    causes = [code for kind, code in CAUSES.items() if kind in struck]
    last_words = errors[errors.find("error:") :]
    if shows_a_bug(errors):
        yield "the command crashed"
    elif status and not causes:
        yield f"the command ended with {status}, though nothing lasting was in its way"
    elif status and not (status == 1 and any(code in last_words for code in causes)):
        yield f"the command ended with {status}, and not for {' or '.join(causes)}"
    elif status and "timed out" in last_words:
        yield "the command waited out its time for a cause that waiting cannot cure"
    elif status and "fix:" not in last_words:
        yield "the command named no fix"


def converged(wanted, held, events):
    nodes = {each["node"]: each for each in events if "node" in each}.values()
    found = [(each["state"], each["version"]) for each in nodes if each["state"] != "gone"]
    if wanted.kind == "aks":  # Its Nodes are upgraded in place, which is no event: the pools tell.
        found = [(state, wanted.version) for state, _ in found]
    if found != [("ready", wanted.version)] * wanted.nodes:
        yield f"{wanted.nodes} ready Nodes of {wanted.version} are wanted, and there are {found}"
    expected = []
    if wanted.kind == "aks":
        expected += [("managedclusters", "", ("tags", "edition"), wanted.tags.get("edition"))]
        expected += [("agentpools", "", ("properties", "orchestratorVersion"), wanted.version[1:])]
        label = ("properties", "nodeLabels", "edition")
        expected += [("agentpools", "pool1", label, wanted.labels.get("edition"))]
    else:
        members = [each["etcd"]["members"] for each in events if "etcd" in each][-1]
        if len(members) != wanted.plane:
            yield f"{wanted.plane} members of etcd are wanted, and there are {members}"
        size = ("properties", "hardwareProfile", "vmSize")
        expected += [("virtualmachines", "md-0", size, wanted.size)]
        expected += [("instances", "", size, wanted.size)]
        expected += [("virtualnetworks", "", ("tags", "edition"), wanted.tags.get("edition"))]
        for name in wanted.rules:
            rule = ("properties", "securityRules", name, "name")
            expected += [("networksecuritygroups", "controlplane", rule, name)]
    for kind, part, path, value in expected:
        for id in of_type(held, kind, part):
            if dig(held[id], *path) != value:
                yield f"{id} has {dig(held[id], *path)} at {'.'.join(path)}, and not {value}"
    for id, body in held.items():
        if (state := dig(body, "properties", "provisioningState")) not in (None, "Succeeded"):
            yield f"{id} is {state}"


def nothing_twice(wanted, held, foreign):
    own = [id for id in held if id not in foreign and not _comes_with_a_set(id)]
    found, expected = Counter(map(type_of, own)), wanted.census()
    for kind in sorted(found | expected):
        if found[kind] != expected[kind]:
            yield f"{expected[kind]} {kind} are wanted, and there are {of_type(own, kind)}"


def _comes_with_a_set(id):
    """An instance's interface, or what AKS keeps in its own group beside the scale sets."""
    if "scalesets/" in id:
        return type_of(id) == "networkinterfaces"
    return "/resourcegroups/mc_" in id and id != group_of(id)


def nothing_left(held, foreign, stored):
    """A group stays for as long as it holds something of another's."""
    for id in sorted(held.keys() - foreign.keys() - set(map(group_of, foreign))):
        yield f"{id} is left in Azure"
    for body in stored:
        yield f"{body['kind']} {body['metadata']['name']} is left in the state"


def foreign_untouched(held, foreign, marks, calls):
    for id, body in foreign.items():
        if held.get(id) != body:
            yield f"{id} is another's, and was {'changed' if id in held else 'deleted'}"
    for id, path in marks:
        if id in held and dig(held[id], *path) is None:
            yield f"{id} has lost another's {'.'.join(path)}"
    for call in calls:
        path = call["path"].lower() + "/"
        if call["method"] != "GET" and any(path.startswith(f"{id}/") for id in foreign):
            yield f"{call['method']} {call['path']} was aimed at what is another's"


def quorum_held(events):
    for each in events:
        if "etcd" in each and not each["etcd"]["quorum"]:
            yield f"etcd lost its quorum: {each['etcd']}"


def secrets_in(stored):
    """A telling piece of each stored key, password and token, plain and encoded, by its place."""
    found = {}
    for body in stored:
        data = body.get("data", {}) if body["kind"] == "Secret" else {}
        for key, encoded in data.items():
            text = base64.b64decode(encoded).decode(errors="replace")
            pieces = re.findall(r"PRIVATE KEY-----\s+\S+\s+(\S{20,})", text)
            pieces += re.findall(r"(?:client-key-data|token): (\S{20,})", text)
            pieces += [text] * (key == "clientSecret")
            pieces += [encoded] * bool(pieces)
            place = f"{key} of Secret {body['metadata']['name']}"
            found |= {piece[-60:]: place for piece in pieces}
    return found


def no_secret(output, secrets):
    for piece, place in secrets.items():
        if piece in output:
            yield f"the output shows {place}"
    for name, shape in _SECRET_SHAPES.items():
        if re.search(shape, output):
            yield f"the output shows {name}"
