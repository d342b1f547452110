"""Long-running operations that take too long, or fail."""

import random

from azkube.sandbox.arm.calls import Call
from azkube.sandbox.arm.errors import ArmError
from azkube.sandbox.arm.ids import GROUP_TYPE, Id
from azkube.sandbox.arm.operations import Operation
from azkube.sandbox.faults.base import Fault


class SlowOperations(Fault):
    name = "slow"
    summary = "An operation takes 3 to 10 times as long"
    default_rate = 0.2

    def started(self, call: Call, operation: Operation) -> bool:
        if dice := self.strikes(call):
            usual = max(operation.due - operation.started, 1 / self.cloud.speed)
            self.cloud.operations.delay(operation.id, usual * dice.uniform(2, 9))
        return dice is not None


class FailedOperations(Fault):
    name = "failed-operation"
    summary = "An operation fails inside Azure and leaves its resource Failed"
    default_rate = 0.1

    def started(self, call: Call, operation: Operation) -> bool:
        if operation.error or not (dice := self.strikes(call)):
            return False
        self.cloud.operations.doom(operation.id, self._error(operation, dice))
        return True

    def _error(self, operation: Operation, dice: random.Random) -> ArmError:
        id = Id.of(operation.target)
        if id.type == GROUP_TYPE:
            left = ",".join(record.id.text for record in self.cloud.state.in_scope(id)[:1])
            return ArmError(
                409,
                "ResourceGroupDeletionBlocked",
                f"Deletion of resource group '{id.name}' failed as resources with identifiers "
                f"'{left}' could not be deleted. The provisioning state of the resource group "
                f"will be rolled back. The tracking Id is '{operation.id}'. Please check audit "
                "logs for more details.",
                details=[_internal().to_json()],
            )
        if id.namespace != "Microsoft.Compute":
            return _internal()
        boots = id.type.lower().endswith("compute/virtualmachines") and operation.action == "create"
        if boots and dice.random() < 0.5:
            return ArmError(
                500,
                "OSProvisioningTimedOut",
                f"OS Provisioning for VM '{id.name}' did not finish in the allotted time. The VM "
                "may still finish provisioning successfully. Please check provisioning state "
                "later. For details on how to check current provisioning state of Windows VMs, "
                "refer to https://aka.ms/WindowsVMLifecycle and Linux VMs, refer to "
                "https://aka.ms/LinuxVMLifecycle.",
            )
        message = "An internal execution error occurred. Please retry later."
        return ArmError(500, "InternalExecutionError", message)


def _internal() -> ArmError:
    return ArmError(500, "InternalServerError", "An error occurred.", details=[])
