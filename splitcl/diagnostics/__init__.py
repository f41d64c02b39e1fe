"""What this machine's drivers really do, found by measuring.

Each call returns plain data that can be printed, pickled, or turned into JSON with ``to_dict()``.
"""

from splitcl.diagnostics.address_spaces import Addresses, addresses
from splitcl.diagnostics.demonstration import Demo, demo
from splitcl.diagnostics.health import Health, doctor
from splitcl.diagnostics.listing import Listing, list_devices
from splitcl.diagnostics.memory_study import Memory, memory
from splitcl.diagnostics.workers import Diagnosis, diagnose

__all__ = [
    "Addresses",
    "Demo",
    "Diagnosis",
    "Health",
    "Listing",
    "Memory",
    "addresses",
    "demo",
    "diagnose",
    "doctor",
    "list_devices",
    "memory",
]
