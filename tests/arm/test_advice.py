"""The fix that each of Azure's lasting refusals gets."""

import pytest

from azkube.arm.errors import AzureError


@pytest.mark.parametrize(
    ("status", "code", "inner", "words"),
    [
        (200, "OSProvisioningTimedOut", "", "azkube logs"),
        (400, "SubnetIsFull", "", "larger subnet"),
        (400, "ErrCode_InsufficientVCPUQuota", "", "raise the quota"),
        (400, "PublicIPCountLimitReached", "", "public IP addresses"),
        (403, "DenyAssignmentAuthorizationFailed", "", "no role helps"),
        (403, "AuthorizationFailed", "SubnetIsFull", "grant the role"),
        (200, "ResourceOperationFailure", "ZonalAllocationFailed", "another zone"),
    ],
)
def test_the_fix_is_for_the_code_or_else_for_the_cause_inside(status, code, inner, words):
    error = AzureError(status, code, "No.", details=[{"code": inner, "message": "No."}])
    assert words in error.fix
    assert not error.transient
