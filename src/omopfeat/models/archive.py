"""The ZIP archive around a model, which never unpacks to far more than it takes on disk."""

import io
import zipfile
import zlib

MAX_BYTES = 2**31  # of the file, and of its contents once unpacked
MAX_EXPANSION = 100  # a real model unpacks to about 5 times its size
_FREE_EXPANSION = 2**24  # bytes that any file may unpack to
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, RuntimeError)


class TooLargeError(Exception):
    """An archive, or what it holds, is beyond the limits."""


def pack(members: dict[str, bytes]) -> bytes:
    """The same bytes each time, deflated unless `unpack` would then refuse them."""
    size = sum(map(len, members.values()))
    if size > MAX_BYTES:
        raise TooLargeError
    packed = _zip(members, zipfile.ZIP_DEFLATED)
    return packed if size <= _allowance(packed) else _zip(members, zipfile.ZIP_STORED)


def unpack(packed: bytes) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > _allowance(packed):
                raise TooLargeError
            # Members that share their packed bytes would each be paid for only once.
            if sum(member.compress_size for member in members) > len(packed):
                raise zipfile.BadZipFile
            return {member.filename: _read(archive, member) for member in members}
    except _DAMAGE:
        raise ValueError("it is truncated, corrupted or not a ZIP archive") from None


def _zip(members: dict[str, bytes], compression: int) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return buffer.getvalue()


def _allowance(packed: bytes) -> int:
    return min(MAX_BYTES, max(_FREE_EXPANSION, MAX_EXPANSION * len(packed)))


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    # Only these two stop at the declared size, whatever the packed bytes would expand to.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    with archive.open(member) as stream:
        return stream.read(member.file_size)
