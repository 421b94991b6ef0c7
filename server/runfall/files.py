"""Opens an agent's file without getting in its way, and writes runfall's own files that hold a secret."""

import os
import sys
from io import DEFAULT_BUFFER_SIZE, BufferedReader, FileIO
from pathlib import Path


def open_shared(path: Path | str, buffer_bytes: int = DEFAULT_BUFFER_SIZE, flags: int = 0) -> BufferedReader:
    """Opens a file for reading. Its owner can still rename or delete it, which on Windows `open` forbids."""
    file = FileIO(os.fspath(path), opener=lambda name, usual: _open(name, usual | flags))
    return BufferedReader(file, buffer_bytes)


def write_private(path: Path, content: bytes) -> None:
    """Replaces `path`, whole or not at all, with a file that only its owner can read."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID

    _GENERIC_READ = 0x80000000
    _SHARE_READ_WRITE_DELETE = 7
    _OPEN_EXISTING = 3
    _INVALID_HANDLE = HANDLE(-1).value

    _create_file = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
    _create_file.argtypes = (LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE)
    _create_file.restype = HANDLE

    def _open(path: str, flags: int) -> int:
        handle = _create_file(path, _GENERIC_READ, _SHARE_READ_WRITE_DELETE, None, _OPEN_EXISTING, 0, None)
        if handle == _INVALID_HANDLE:
            code = ctypes.get_last_error()
            raise OSError(None, ctypes.FormatError(code), path, code)  # the code picks the subclass
        return msvcrt.open_osfhandle(handle, flags)

else:
    _open = os.open
