"""The order of the tests among parallel workers, each of which starts on an equal, unbroken share.

An idle worker steals from the end of another's share, so what stands at the head stays there.
"""

_SERVERS = ("kubernetes", "shared_home")


def _server_of(item):
    return next((name for name in _SERVERS if name in item.fixturenames), None)


def dealt(items, workers):
    """Long tests come first, so that none is left to run alone at the end.

    The users of each shared API server stay together, so that it is started once.
    """
    groups = [[item for item in items if _server_of(item) == name] for name in _SERVERS]
    together = {item for group in groups for item in group}
    long = [item for item in items if item.get_closest_marker("long") and item not in together]
    heads = [long[number::workers] for number in range(workers)]
    for number, group in enumerate(groups, 1):
        heads[-number % workers][:0] = group
    first = {*together, *long}
    rest = [item for item in items if item not in first]
    order = []
    for number, head in enumerate(heads):
        room = max((len(items) - len(order)) // (workers - number) - len(head), 0)
        order += head + rest[:room]
        del rest[:room]
    return order + rest
