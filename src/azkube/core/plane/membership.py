"""Asks a cluster's etcd how it stands, and takes members out of it."""

import asyncio
import ssl
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import lru_cache

from azkube.api.errors import TransientError
from azkube.core import pki
from azkube.core.plane import quorum
from azkube.core.plane.quorum import Peer, Roster
from azkube.core.plane.seats import Seat
from azkube.workload import etcd
from azkube.workload.access import client_tls
from azkube.workload.client import Workload


@dataclass(frozen=True)
class _Answer:
    status: etcd.Status
    members: list[etcd.Member]
    alarms: dict[str, str]


@dataclass(frozen=True)
class Membership:
    workload: Workload
    tls: ssl.SSLContext

    async def read(self, seats: Sequence[Seat], unclaimed: Collection[str] = ()) -> Roster:
        """`unclaimed` are more nodes to ask, which may have no Machine."""
        # A dead kubelet would only make us wait: its member counts as unhealthy unasked.
        down = [seat.node for seat in seats if seat.node and "EtcdPodHealthy" in seat.faults]
        silent = dict.fromkeys(down, "its etcd pod is not ready")
        answers: dict[str, _Answer] = {}

        async def ask(node: str) -> None:
            try:
                answers[node] = await self._ask(node)
            except TransientError as error:
                silent[node] = str(error)

        nodes = {seat.node for seat in seats if seat.node} | set(unclaimed)
        await asyncio.gather(*map(ask, nodes - silent.keys()))
        if not answers:
            return Roster(silent=silent)
        view = max(answers.values(), key=lambda a: a.status.member_id == a.status.leader_id)
        others = {member.name for member in view.members} - {"", *answers, *silent}
        await asyncio.gather(*map(ask, others))
        peers = [
            Peer(
                member.id,
                member.name,
                silent.get(member.name) or _fault(member, answers.get(member.name), view),
                member.is_learner,
            )
            for member in view.members
        ]
        return Roster(peers, view.status.leader_id, silent)

    async def move_leader(
        self, roster: Roster, seats: Sequence[Seat], leaving: Collection[Peer]
    ) -> None:
        """Spare the cluster an election, if one of these members leads and can hand over."""
        leader = next((p for p in leaving if p.id == roster.leader and not p.fault), None)
        if leader and (heir := quorum.heir(roster, seats, leaving)):
            async with etcd.connect(self.workload, leader.name, self.tls) as member:
                await member.move_leader(heir.id)

    async def remove(self, roster: Roster, seats: Sequence[Seat], leaving: Sequence[Peer]) -> None:
        """Only what `quorum.against_removal` allows, so there is a healthy member to ask."""
        await self.move_leader(roster, seats, leaving)
        heir = quorum.heir(roster, seats, leaving)
        assert heir
        async with etcd.connect(self.workload, heir.name, self.tls) as member:
            # The dead first: each removal must leave a quorum for the next.
            for peer in sorted(leaving, key=lambda peer: not peer.fault):
                await member.remove(peer.id)

    async def _ask(self, node: str) -> _Answer:
        async with etcd.connect(self.workload, node, self.tls) as member:
            status = await member.status()
            if not status.leader_id:
                raise TransientError("it has no leader")
            # The alarms first: once it has answered that, its list holds every earlier change.
            alarms = await member.alarms()
            return _Answer(status, await member.members(), alarms)


def _fault(member: etcd.Member, own: _Answer | None, view: _Answer) -> str:
    if own is None or member.is_learner:
        return "it is still joining"
    if (own.status.cluster_id, own.status.member_id) != (view.status.cluster_id, member.id):
        return "another etcd answers on its node"
    if member.id in view.alarms:
        return f"it has the alarm {view.alarms[member.id]}"
    return "; ".join(own.status.errors)


@lru_cache(maxsize=2048)
def credential(authority: pki.KeyPair, day: date) -> ssl.SSLContext:
    """A client certificate that is kept only in memory, and made anew each day."""
    now = datetime.combine(day, time(), UTC)
    own = pki.client_certificate(authority, now, "ECDSA-P256", user="cluster-api.x-k8s.io")
    return client_tls(authority.certificate, own.certificate, own.key)
