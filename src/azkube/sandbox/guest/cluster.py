"""One Kubernetes cluster: its authorities, objects, machines and etcd members."""

import random
from dataclasses import asdict, dataclass, field

from azkube.sandbox.files import Files
from azkube.sandbox.guest.cloud import Cloud, Json
from azkube.sandbox.guest.history import History
from azkube.sandbox.guest.instance import Instance
from azkube.sandbox.guest.kube.store import Store
from azkube.sandbox.guest.pki import Pair
from azkube.sandbox.guest.real.plane import Plane


@dataclass
class Member:
    # etcd's JSON writes its 64-bit ids as strings.
    id: str
    name: str
    address: str
    instance_id: str


@dataclass
class Cluster:
    id: str
    cloud: Cloud
    # The resource group of the first machine, and the names in the serving certificate.
    group: str
    names: list[str]
    port: int
    pairs: dict[str, Pair]
    members: list[Member] = field(default_factory=list)
    leader_id: str = ""
    # When each Node's kubelet was last heard, in seconds since the epoch, once it has gone quiet.
    silent_since: dict[str, float] = field(default_factory=dict)
    # Of an AKS cluster: whether it takes Entra's tokens (`entra`) and brings its own `cni`.
    managed: Json = field(default_factory=dict)
    # Of a cluster that runs real Kubernetes: the `serviceRange` that its API server is given.
    real: Json = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.store = Store(lambda key, value: self.cloud.save(f"object/{self.id}/{key}", value))
        self.plane: Plane | None = None
        self.machines: dict[str, Instance] = {}
        self.history = History()
        self.store.listeners.append(self.history.note_object)

    @classmethod
    def restore(cls, cloud: Cloud, saved: Json) -> "Cluster":
        pairs = {name: Pair(**pair) for name, pair in saved["pairs"].items()}
        members = [Member(**member) for member in saved["members"]]
        return cls(cloud=cloud, **{**saved, "pairs": pairs, "members": members})

    async def start_real(self, files: Files) -> None:
        """Put the real programs in the place of the light API. Raises PlaneError."""
        self.plane = Plane(files, self.id, self.pairs, self.names)
        self.store = self.plane.store
        self.store.listeners.append(self.history.note_object)
        await self.plane.start(self.real["serviceRange"])

    def save(self) -> None:
        saved = {
            "id": self.id,
            "group": self.group,
            "names": self.names,
            "port": self.port,
            "pairs": {name: asdict(pair) for name, pair in self.pairs.items()},
            "members": [asdict(member) for member in self.members],
            "leader_id": self.leader_id,
            "silent_since": dict(self.silent_since),
            "managed": dict(self.managed),
            **({"real": dict(self.real)} if self.real else {}),
        }
        self.cloud.save(f"cluster/{self.id}", saved)
        self.note_etcd()

    def note_etcd(self) -> None:
        running = self.live_members()
        leader = next((member.name for member in running if member.id == self.leader_id), None)
        self.history.note_etcd([m.name for m in self.members], [m.name for m in running], leader)

    def erase(self) -> None:
        (self.plane or self.store).erase()
        self.cloud.save(f"cluster/{self.id}", None)

    @property
    def control_plane(self) -> list[Instance]:
        return [machine for machine in self.machines.values() if machine.control_plane_version]

    @property
    def has_own_etcd(self) -> bool:
        return "etcd" in self.pairs

    def add_member(self, instance: Instance, address: str) -> None:
        member_id = str(random.getrandbits(64))
        self.members.append(Member(member_id, instance.node_name, address, instance.id))

    def member_on(self, instance: Instance) -> Member | None:
        return next((each for each in self.members if each.instance_id == instance.id), None)

    def live_members(self) -> list[Member]:
        running = {machine.id for machine in self.control_plane if machine.running}
        return [member for member in self.members if member.instance_id in running]

    def leader(self) -> Member:
        """Only with quorum. A leader that has died is succeeded by the oldest live member."""
        live = self.live_members()
        leader = next((member for member in live if member.id == self.leader_id), live[0])
        if leader.id != self.leader_id:
            self.leader_id = leader.id
            self.save()
        return leader

    def outage(self, instance: Instance) -> str | None:
        """Why the API server on a control-plane machine is not ready, or None if it is."""
        if not instance.running:
            return f"control-plane machine {instance.hostname} is not running"
        if not self.has_own_etcd:
            return None
        live = len(self.live_members())
        if live <= len(self.members) // 2:
            return f"etcd has no quorum: {live} of {len(self.members)} members are running"
        if not self.member_on(instance):
            return f"the etcd member of {instance.hostname} was removed"
        return None

    @property
    def is_serving(self) -> bool:
        return any(self.outage(machine) is None for machine in self.control_plane)
