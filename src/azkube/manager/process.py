"""`manager` on a state file: run the controllers for all its clusters, until cancelled."""

import asyncio
import os
from functools import partial
from typing import NoReturn

from azkube.api.errors import UserError
from azkube.manager.journal import Journal
from azkube.manager.leading import AFTER_STATE_FAULT, Leader
from azkube.manager.probes import Listeners, observable
from azkube.operations.reconciler import all_controllers
from azkube.operations.target import Target
from azkube.store.locks import ManagerLock


async def manage(target: Target, journal: Journal, listeners: Listeners) -> NoReturn:
    """Only what is wrong from the start ends it."""
    target.token_life()
    with ManagerLock(target.state):
        async with target.home.open():
            target.workload_proxy()
        async with observable(listeners, partial(journal.say, "info")) as (health, metrics):
            controllers = partial(all_controllers, target)
            leader = Leader(target, journal, metrics, controllers, target.access)
            journal.say("info", f"manager started on {target.state}, as process {os.getpid()}")
            while True:
                try:
                    async with target.home.open() as store:
                        health.unready = ""
                        await leader.run(store)
                except UserError as error:
                    # Controllers' failures stay with their objects: this is the disk or the file.
                    health.unready = "the state file cannot be used"
                    journal.say("error", str(error))
                    await asyncio.sleep(AFTER_STATE_FAULT)
