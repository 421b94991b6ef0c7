"""Tells this machine's own disks from folders that another machine can write to."""

import os
from collections.abc import Iterable

# Only this machine can write to these, unlike a network share or a virtual machine's shared folder.
_LOCAL_FILE_SYSTEMS = "apfs bcachefs btrfs ext2 ext3 ext4 f2fs hfs ntfs overlay refs tmpfs ufs xfs zfs"


def are_local(real_paths: Iterable[str]) -> bool:
    import psutil  # the prefetch process imports this module, and never needs it

    local = _LOCAL_FILE_SYSTEMS.split()
    # Of two mounts at one place, the later hides the earlier.
    mounts = {_as_folder(each.mountpoint): each.fstype.lower() for each in psutil.disk_partitions(all=True)}
    innermost_first = sorted(mounts, key=len, reverse=True)
    return all(
        next((mounts[mount] in local for mount in innermost_first if path.startswith(mount)), False)
        for path in map(_as_folder, real_paths)
    )


def _as_folder(path: str) -> str:
    return os.path.normcase(path).rstrip(os.sep) + os.sep
