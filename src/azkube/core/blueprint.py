"""What an owner wants each of its Machines to be, and the objects that make one. Pure.

A revision is a hash of all that only a new machine can change. Templates are edited in place, so
it is their content that counts.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from azkube.api import labels
from azkube.api.azure import windows
from azkube.api.base import Json, Object, ObjectMeta
from azkube.api.common import Reference, TemplateMeta
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.errors import UserError
from azkube.api.kinds import from_json
from azkube.api.kubeadm import KubeadmConfig
from azkube.api.labels import name_as_value
from azkube.api.machine import Bootstrap, Machine, MachineSpec
from azkube.api.machine_deployment import MachineSet
from azkube.api.versions import Version
from azkube.core import contract, naming
from azkube.runtime.objects import Objects, set_owner

REVISION = "azkube.io/revision"
REFRESHED = "azkube.io/refreshed"
"""On a Machine: the fingerprint of the blueprint whose in-place changes it last took."""
MACHINES_MADE = "azkube.io/machines-made"
"""On an owner: how many names it has used, so that no replacement takes an old one."""

IN_PLACE_FIELDS = ("additionalTags",)
"""The fields of an infrastructure template that a running machine can take."""

_INHERITED = "azkube.io/inherited-annotations"
_LOCAL_KUBELET_GATE = "ControlPlaneKubeletLocalMode"


@dataclass(frozen=True)
class Template:
    """The source of a Machine's infrastructure or bootstrap object."""

    api_version: str
    kind: str
    metadata: TemplateMeta
    spec: Json
    origin: Reference | None = None

    @classmethod
    def read(cls, objects: Objects, reference: Reference, referrer: Object) -> "Template":
        found = contract.require(objects, reference, referrer)
        return cls(
            api_version=found.body["apiVersion"],
            kind=reference.kind.removesuffix("Template"),
            metadata=TemplateMeta.model_validate(found.at("spec", "template", "metadata") or {}),
            spec=found.at("spec", "template", "spec") or {},
            origin=reference,
        )

    @property
    def fixed_spec(self) -> Json:
        return {key: value for key, value in self.spec.items() if key not in IN_PLACE_FIELDS}


@dataclass(frozen=True)
class Blueprint:
    owner: KubeadmControlPlane | MachineSet
    metadata: TemplateMeta
    spec: MachineSpec
    infrastructure: Template
    bootstrap: Template | None

    @cached_property
    def revision(self) -> str:
        return naming.digest(
            self.spec.version,
            self.spec.failure_domain,
            self.spec.infrastructure_ref.name,
            self.infrastructure.fixed_spec,
            self.spec.bootstrap.to_json(),
            self.bootstrap.fixed_spec if self.bootstrap else None,
            *self._image_choice,
        )[:16]

    @property
    def _image_choice(self) -> list[str]:
        """The one annotation that only a new machine can take: the release of Windows."""
        spec = self.infrastructure.spec
        release = self.metadata_for(self.infrastructure).annotations.get(windows.RELEASE)
        chooses = spec.get("osDisk", {}).get("osType") == "Windows" and "image" not in spec
        return [release] if chooses and release else []

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any edit, so that unchanged machines need not be compared."""
        templates = filter(None, (self.infrastructure, self.bootstrap))
        parts = [(template.metadata.to_json(), template.spec) for template in templates]
        return naming.digest(self.metadata.to_json(), self.spec.to_json(), parts)[:16]

    def is_current(self, machine: Machine) -> bool:
        return machine.metadata.annotations.get(REVISION) == self.revision

    def names(self, taken: Collection[str]) -> Iterator[tuple[int, str]]:
        """The next Machines' names, each with the count to store once it has been used."""
        used = set(taken)
        for made in count(int(self.owner.metadata.annotations.get(MACHINES_MADE, 0)) + 1):
            name = self._name(naming.suffix(self.owner.name, self.revision, made))
            if name not in used:
                used.add(name)
                yield made, name

    def stamp(self, name: str, failure_domain: str | None = None) -> "NewMachine":
        infrastructure = self._clone(self.infrastructure, name)
        bootstrap = self._clone(self.bootstrap, name) if self.bootstrap else None
        spec = self.spec.model_copy(deep=True)
        spec.infrastructure_ref = Reference.to(infrastructure)
        spec.failure_domain = spec.failure_domain or failure_domain
        if bootstrap:
            spec.bootstrap = Bootstrap(config_ref=Reference.to(bootstrap))
        machine = Machine(metadata=self._meta(name, self.metadata), spec=spec)
        machine.metadata.annotations |= {REVISION: self.revision, REFRESHED: self.fingerprint}
        # Set from the start, so that a Machine deleted at once still takes its parts with it.
        machine.metadata.finalizers.append(labels.MACHINE_FINALIZER)
        set_owner(machine, self.owner, controller=True)
        return NewMachine(machine, infrastructure, bootstrap)

    def metadata_for(self, template: Template) -> TemplateMeta:
        return TemplateMeta(
            labels=template.metadata.labels | self.metadata.labels,
            annotations=template.metadata.annotations | self.metadata.annotations,
        )

    def _clone(self, template: Template, name: str) -> Object:
        meta = self._meta(name, self.metadata_for(template))
        if template.origin:
            meta.annotations[labels.CLONED_FROM_NAME] = template.origin.name
            meta.annotations[labels.CLONED_FROM_GROUP_KIND] = (
                f"{template.origin.kind}.{template.origin.api_group}"
            )
        clone = from_json(
            {"kind": template.kind, "metadata": meta.to_json(), "spec": template.spec}
        )
        set_owner(clone, self.owner)  # Until the Machine takes it over.
        return clone

    def _meta(self, name: str, wanted: TemplateMeta) -> ObjectMeta:
        meta = ObjectMeta(name=name, namespace=self.owner.namespace)
        inherit(meta, wanted)
        return meta

    def _name(self, ending: str) -> str:
        template = self.owner.spec.machine_naming.template
        if template is None:
            return naming.suffixed(self.owner.name, ending)
        kind = "machineSet" if isinstance(self.owner, MachineSet) else "kubeadmControlPlane"
        values = {"cluster.name": self.spec.cluster_name, f"{kind}.name": self.owner.name}
        name = naming.from_template(template, {**values, "random": ending})
        if name is None or ending not in name:
            raise UserError(
                f"the template for machine names, {template!r}, cannot be used",
                cause="it needs {{ .random }}, and may hold only a-z, 0-9, inner dashes and dots, "
                + " and ".join(f"{{{{ .{value} }}}}" for value in values),
                field=f"{self.owner.ref} spec.machineNaming.template",
                fix="correct it, or remove it for names that begin with the owner's",
                reason="InvalidNamingTemplate",
            )
        return name


@dataclass(frozen=True)
class NewMachine:
    machine: Machine
    infrastructure: Object
    bootstrap: Object | None

    @property
    def objects(self) -> list[Object]:
        """In the order to store them: a Machine must find its parts."""
        return [obj for obj in (self.infrastructure, self.bootstrap, self.machine) if obj]


def inherit(meta: ObjectMeta, wanted: TemplateMeta) -> None:
    """Give an object a template's labels and annotations, and drop those that it has lost."""
    for part, held in (("labels", meta.labels), ("annotations", meta.annotations)):
        record, given = f"azkube.io/inherited-{part}", getattr(wanted, part)
        for key in meta.annotations.pop(record, "").split(","):
            if key not in given:
                held.pop(key, None)
        held.update(given)
        if given:
            meta.annotations[record] = ",".join(sorted(given))


def inherited(meta: ObjectMeta) -> list[str]:
    """The keys of the annotations that `inherit` has given."""
    return meta.annotations.get(_INHERITED, "").split(",")


def inherit_more(meta: ObjectMeta, annotations: dict[str, str]) -> None:
    keys = filter(None, {*inherited(meta), *annotations})
    meta.annotations |= {**annotations, _INHERITED: ",".join(sorted(keys))}


def for_machine_set(machines: MachineSet, objects: Objects) -> Blueprint:
    template = machines.spec.template
    own = {
        labels.CLUSTER_NAME: machines.spec.cluster_name,
        labels.SET_NAME: name_as_value(machines.name),
    }
    if deployment := machines.metadata.labels.get(labels.DEPLOYMENT_NAME):
        own[labels.DEPLOYMENT_NAME] = deployment
    config = template.spec.bootstrap.config_ref
    return Blueprint(
        owner=machines,
        metadata=TemplateMeta(
            labels=template.metadata.labels | own, annotations=template.metadata.annotations
        ),
        spec=template.spec,
        infrastructure=Template.read(objects, template.spec.infrastructure_ref, machines),
        bootstrap=Template.read(objects, config, machines) if config else None,
    )


def for_control_plane(plane: KubeadmControlPlane, cluster: str, objects: Objects) -> Blueprint:
    template = plane.spec.machine_template
    own = {
        labels.CLUSTER_NAME: cluster,
        labels.CONTROL_PLANE: "",
        labels.CONTROL_PLANE_NAME: name_as_value(plane.name),
    }
    config = plane.spec.kubeadm_config_spec.model_copy(deep=True)
    if Version(1, 31) <= Version.parse(plane.spec.version) < Version(1, 36):
        # Or a joining kubelet talks to an older API server through the balancer, and fails.
        config.cluster_configuration.feature_gates.setdefault(_LOCAL_KUBELET_GATE, True)
    return Blueprint(
        owner=plane,
        metadata=TemplateMeta(
            labels=template.metadata.labels | own, annotations=template.metadata.annotations
        ),
        spec=MachineSpec(
            cluster_name=cluster,
            version=plane.spec.version,
            bootstrap=Bootstrap(),
            infrastructure_ref=template.spec.infrastructure_ref,
            readiness_gates=template.spec.readiness_gates,
            deletion=template.spec.deletion,
            taints=template.spec.taints,
        ),
        infrastructure=Template.read(objects, template.spec.infrastructure_ref, plane),
        bootstrap=Template(
            KubeadmConfig.api_version(), KubeadmConfig.KIND, TemplateMeta(), config.to_json()
        ),
    )
