"""Where a client would misread a reply only because the sandbox is faster than Azure."""

from azkube.sandbox.arm.calls import Call, Reply


def suited(reply: Reply, call: Call) -> Reply:
    """Azure's Python SDK, and so `az`, takes `Retry-After: 0` for none and waits 30 seconds."""
    is_python_sdk = "azsdk-python" in call.headers.get("user-agent", "")
    if is_python_sdk and reply.headers.get("Retry-After") == "0":
        del reply.headers["Retry-After"]
        reply.headers.setdefault("Retry-After-Ms", "50")
    return reply
