"""Where a launch keeps the files that its driver and its workers share."""

LAUNCHES = "launches"
MANIFEST = "manifest.json"  # In a launch's folder: its settings.
QUEUED = "queued"  # In a launch's folder: the time at which it was handed to a cluster.


def launch_folder(launch: str) -> str:
    return f"{LAUNCHES}/{launch}"
