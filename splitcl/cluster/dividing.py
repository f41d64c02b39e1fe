"""``divide_hosts``: asks the workers what they hold, and tells each its part."""

from typing import Any

from splitcl.cluster.hosts import Allotment, Holding, allot, holding
from splitcl.errors import DeviceError


def divide_hosts(client: Any) -> dict[str, Allotment]:
    """Give each worker its own part of its host's cores and GPUs.

    Call it before the first launch, and again after adding workers. A worker that its nanny restarts gets
    its part back. A GPU goes to one worker only, unless the others would be left with no device.

    Parameters
    ----------
    client : distributed.Client

    Returns
    -------
    dict
        The ``Allotment`` of each worker's address.
    """
    from splitcl.cluster.plugins import Allotter, on_every_worker, seat  # needs distributed

    seats = client.run(seat)
    allotments: dict[str, Allotment] = {}
    for with_devices in (False, True):  # cores first: finding devices loads the CPU runtime
        answers = on_every_worker(client, _holding, with_devices)
        holdings = {worker: own for worker, own in answers.items() if own is not None}
        if dead := sorted(answers.keys() - holdings.keys()):
            raise DeviceError(
                f"{', '.join(dead)} died while the hosts were being divided. Call divide_hosts again. If that "
                "recurs, run 'splitcl doctor' on that host."
            )
        allotments = allot(holdings)
        client.register_plugin(Allotter({seats[w]: own for w, own in allotments.items() if w in seats}))
    return allotments


def _holding(worker: object, with_devices: bool) -> Holding:
    return holding(with_devices)
