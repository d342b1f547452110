"""The order of the tests among parallel workers, each of which starts on an equal, unbroken share.

An idle worker steals from the end of another's share, so what stands at the head stays there.
"""


def dealt(items, workers):
    """Long tests come first, so that none is left to run alone at the end.

    The users of the real API server stay together, so that it is started once.
    """
    together = [item for item in items if "kubernetes" in item.fixturenames]
    long = [item for item in items if item.get_closest_marker("long") and item not in together]
    heads = [long[number::workers] for number in range(workers)]
    heads[-1] = together + heads[-1]
    first = {*together, *long}
    rest = [item for item in items if item not in first]
    order = []
    for number, head in enumerate(heads):
        room = max((len(items) - len(order)) // (workers - number) - len(head), 0)
        order += head + rest[:room]
        del rest[:room]
    return order + rest
