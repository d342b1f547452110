"""The part of `describe` that asks Azure: the routes of a kubenet AKS cluster. It never fails."""

import asyncio
from contextlib import closing

from azkube.api.cluster import Cluster
from azkube.api.errors import UserError
from azkube.arm.errors import ArmError
from azkube.arm.ids import ResourceId
from azkube.arm.inquiry import Inquiry
from azkube.operations.audience import Audience
from azkube.operations.describe import RouteWarning
from azkube.operations.session import open_session
from azkube.operations.target import Target
from azkube.provider.aks.route_reads import QUESTIONS, ask
from azkube.provider.aks.scope import connect, control_plane_of
from azkube.provider.aso import scope as aso
from azkube.provider.lookup import is_aso
from azkube.store.protocol import Key

_PATIENCE = 30
_AGAIN = "try again later"


async def route_warnings(target: Target, audience: Audience, key: Key) -> list[RouteWarning]:
    try:
        async with (
            open_session(target, audience, only_reads=True) as session,
            asyncio.timeout(_PATIENCE),
        ):
            cluster = session.objects.peek(Cluster, key.namespace, key.name)
            plane = control_plane_of(cluster, session.objects) if cluster else None
            if cluster is None or not (plane or is_aso(cluster)):
                return [_unknown("the cluster is no longer stored", _AGAIN)]
            await session.connect()
            scope, azure = (
                connect(cluster, plane, session.objects, session.access)
                if plane
                else aso.connect(cluster, session.objects, session.access)
            )
            await azure.sign_in(retry=False)
            with closing(Inquiry(azure)) as inquiry:
                asked = (_ask(rule, inquiry, scope.cluster_id) for rule in QUESTIONS)
                answers = await asyncio.gather(*asked)
            # One answer that Azure withholds stops several questions.
            return list(dict.fromkeys(each for answer in answers for each in answer))
    except UserError as error:
        return [_unknown(": ".join(filter(None, (error.what, error.cause))), error.fix)]
    except ArmError as error:
        return [_unknown(str(error), error.fix)]
    except TimeoutError:
        return [_unknown(f"Azure did not answer in {_PATIENCE} seconds", _AGAIN)]


async def _ask(rule: str, inquiry: Inquiry, id: ResourceId) -> list[RouteWarning]:
    try:
        problems = await ask(QUESTIONS[rule], inquiry, id)
    except ArmError as error:
        return [_unknown(str(error), error.fix)]
    except (LookupError, TypeError, ValueError, AttributeError):
        return [_unknown("Azure's answer was not understood", _AGAIN)]
    return [RouteWarning(rule, each.cause, each.fix) for each in problems]


def _unknown(why: str, fix: str) -> RouteWarning:
    return RouteWarning("not-checked", f"routes were not fully checked: {why}", fix or _AGAIN)
