"""Classes for tests: upstream's, and the `clusterclass` flavor as objects to edit."""

from tests.support.scenarios import template_arguments
from tests.support.yamls import dump_all, load_all

SPEC = "/spec/template/spec"


def class_with_a_cloud_credential(azkube):
    """Upstream's class gives its control plane none, so its cloud provider could never start."""
    objects = load_all(template_arguments("clusterclass")[1].read_text())
    machines = one(objects, "AzureMachineTemplate", "${CLUSTER_NAME}-control-plane")
    machines["spec"]["template"]["spec"]["identity"] = "SystemAssigned"
    (azkube.folder / "class.yaml").write_text(dump_all(objects))
    return ["-f", azkube.folder / "class.yaml"]


def one(objects, kind, name=None):
    (found,) = (o for o in objects if o["kind"] == kind and name in (None, o["metadata"]["name"]))
    return found


def patch(template, where, op, path, when=None, **value):
    """One operation on the templates of this one's kind, with `value`, `variable` or `text`."""
    operation = {"op": op, "path": f"{SPEC}/{path}"}
    if "value" in value:
        operation |= value
    elif value:
        operation["valueFrom"] = {"template": value["text"]} if "text" in value else value
    selector = {key: template[key] for key in ("apiVersion", "kind")} | {"matchResources": where}
    definition = {"selector": selector, "jsonPatches": [operation]}
    name = f"{op} {path} {value}"[:200]
    return {"name": name, "definitions": [definition]} | ({"enabledIf": when} if when else {})


def variable(name, **schema):
    return {"name": name, "required": False, "schema": {"openAPIV3Schema": schema}}
