"""A limit on the size of files stands in for the disk: no write to the store gets past it."""

NO_BYTECODE = {"PYTHONDONTWRITEBYTECODE": "1"}  # under the limit, Python would cache half a module


def leave_room(pid, room):
    import resource

    resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY if room else 4096, -1))
