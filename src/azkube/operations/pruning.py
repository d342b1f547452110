"""Deleting what a manifest has dropped, each thing once the cluster can do without it."""

from collections.abc import Collection, Sequence

from azkube.operations.dropped import WORKERS
from azkube.operations.proposal import Proposal
from azkube.operations.session import Session
from azkube.operations.state import is_deleting
from azkube.operations.tree import Branch, State
from azkube.store.protocol import Key


async def prune(
    session: Session, proposal: Proposal, trees: Sequence[Branch], stalled: Collection[Key]
) -> bool:
    """Take the next step, if it is time. True once nothing is left.

    `stalled` are the clusters whose machines cannot become Ready, for want of add-ons.
    """
    left = [key for key in proposal.pruned if key in session.bodies]
    if not left:
        return True
    # A deployment under a new name takes over from the old one, and so must be there first.
    ready = {each.key for tree in trees for each in tree.walk() if each.state is State.READY}
    for machine in proposal.plan.machines:
        is_served = Key("Machine", machine.namespace, machine.name) in ready
        is_stalled = Key("Cluster", machine.namespace, machine.cluster) in stalled
        is_in_pool = machine.owner.startswith(("MachinePool/", "agentPools/"))
        if machine.action == "create" and not (is_served or is_stalled or is_in_pool):
            return False
    for tree in trees:  # A pool's instances have no names for a plan to list.
        pools = {each.key for each in tree.children if each.key.kind == "MachinePool"}
        if pools - ready - {*left} and tree.key not in stalled:
            return False
    # Until the machines are gone, their controllers read templates and Secrets.
    for key in [key for key in left if key.kind in WORKERS] or left:
        if key in session.bodies and not is_deleting(session.bodies[key]):
            await session.objects.delete(key)
    return False
