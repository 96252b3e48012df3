"""Who may read and write what we create: its owner alone, unless the user has shared the folder on purpose."""

from __future__ import annotations

import os
import stat
import struct
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

_ACL, _DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
_ACL_HEADER_BYTES = 4
_ACL_ENTRY = struct.Struct("<HHI")  # a tag, its permissions, and the id of its user or group
_NAMED_USER, _MASK = 0x02, 0x10  # tags


@dataclass(frozen=True)
class Access:
    """What a folder's contents allow to others than their creator. By default, nothing."""

    bits: int = 0  # of the group and of all others, as a folder has them
    group: int = -1  # as for `os.chown`, -1 is the creator's
    owner: int = -1
    acl: bytes = b""

    @classmethod
    def of_store(cls, root: Path) -> Access:
        """The access for a store's contents.

        A store is for whoever may write in its folder, and stays its owner's when the superuser writes to it.
        """
        if sys.platform == "win32":
            return cls()
        status, access = root.stat(), cls.inside(root)
        if status.st_mode & stat.S_IWOTH and not status.st_mode & stat.S_ISVTX:
            access = replace(access, bits=status.st_mode & 0o077)
        return replace(access, owner=status.st_uid) if os.geteuid() == 0 else access

    @classmethod
    def inside(cls, folder: Path) -> Access:
        """The access that a folder asks for the things that are made in it. What a usual umask gave it says nothing."""
        if sys.platform == "win32":  # where files inherit the folder's own list of users
            return cls()
        status = folder.stat()
        if acl := _acl_of(folder, status.st_uid):
            mask = next(permissions for tag, permissions, _ in _entries(acl) if tag == _MASK)
            return cls(mask << 3, status.st_gid, acl=acl)
        if _is_shared_with_group(status):
            return cls(status.st_mode & 0o070, status.st_gid)
        return cls()

    @property
    def file_mode(self) -> int:
        return 0o600 | (self.bits & 0o066)

    @property
    def folder_mode(self) -> int:
        return 0o700 | self.bits | (stat.S_ISGID if self.group >= 0 else 0)

    def is_due_to(self, folder: Path) -> bool:
        """Whether a folder has another access. One that its owner has made read-only is to stay as it is."""
        status = folder.lstat()
        if not status.st_mode & stat.S_IWUSR:
            return False
        if status.st_mode & 0o077 != self.bits or self.group not in (-1, status.st_gid):
            return True
        return _stored_acl(folder, _ACL) != self.acl

    def grant(self, target: Path | int) -> None:
        """Give this access to a folder or a file, named by its path or its descriptor.

        One that belongs to another user, or is on a file system without permissions, stays as it is.
        """
        if sys.platform == "win32":
            return
        with suppress(OSError):
            is_folder = stat.S_ISDIR(os.stat(target).st_mode)
            mode = self.folder_mode if is_folder else self.file_mode
            with suppress(OSError):
                os.chown(target, self.owner, self.group)
            for name in (_ACL, _DEFAULT_ACL) if is_folder else (_ACL,):
                _set_acl(target, name, self.acl)
            has_group = self.group in (-1, os.stat(target).st_gid)
            if not (has_group or self.acl or self.bits & 0o007):
                mode &= 0o700  # we are not in the folder's group, and ours was not meant
            os.chmod(target, mode)

    def make_folder(self, folder: Path) -> None:
        """Make a folder with this access. One that exists stays as it is."""
        with suppress(FileExistsError):
            folder.mkdir(0o777 if sys.platform == "win32" else 0o700)
            self.grant(folder)


def make_private_folder(folder: Path) -> None:
    """Make a folder with the access that its parent gives. Missing parents are made as any program would."""
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        Access.inside(folder.parent).make_folder(folder)


def write_private_file(path: Path, content: bytes) -> None:
    """Write a file with the access that its folder gives, for what a command takes from the store.

    A file that is overwritten loses its earlier permissions.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb", opener=open_privately) as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # and not, say, /dev/stdout
            Access.inside(path.resolve().parent).grant(file.fileno())
        file.write(content)


def open_privately(path: str, flags: int) -> int:
    """An `opener` with which a new file is never open to others, not even for a moment."""
    return os.open(path, flags, 0o600)


def _is_shared_with_group(folder: os.stat_result) -> bool:
    if folder.st_mode & stat.S_ISGID:
        return True
    if folder.st_mode & stat.S_IWOTH:  # as /tmp is: it is nobody's in particular
        return False
    is_closed_to_others = not folder.st_mode & 0o007
    if folder.st_mode & stat.S_IWGRP:
        # Where each user has a group of their own, the usual umask makes every folder writable by that group.
        return is_closed_to_others or not _is_our_personal_group(folder)
    return is_closed_to_others and bool(folder.st_mode & stat.S_IRGRP) and folder.st_gid != _usual_group(folder.st_uid)


def _usual_group(user: int) -> int:
    import pwd  # Windows has none

    try:
        return pwd.getpwuid(user).pw_gid
    except KeyError:  # as in a container
        return os.getegid()


def _is_our_personal_group(folder: os.stat_result) -> bool:
    import grp
    import pwd

    try:
        owner, group = pwd.getpwuid(folder.st_uid), grp.getgrgid(folder.st_gid)
    except KeyError:
        return False
    is_personal = group.gr_name == owner.pw_name and set(group.gr_mem) <= {owner.pw_name}
    return is_personal and os.geteuid() in (0, folder.st_uid)


def _acl_of(folder: Path, owner: int) -> bytes:
    """The ACL for what is made in a folder, if the folder's own names any user or group."""
    for name in (_DEFAULT_ACL, _ACL):
        entries = _entries(acl := _stored_acl(folder, name))
        if not any(tag == _MASK for tag, _, _ in entries):  # only an ACL with names has a mask
            continue
        # An ACL need not name the folder's owner, who would then be shut out of what the others write.
        entries = [entry for entry in entries if (entry[0], entry[2]) != (_NAMED_USER, owner)]
        entries.append((_NAMED_USER, 0o7, owner))
        entries.sort(key=lambda entry: (entry[0], entry[2]))
        return acl[:_ACL_HEADER_BYTES] + b"".join(_ACL_ENTRY.pack(*entry) for entry in entries)
    return b""


def _stored_acl(folder: Path, name: str) -> bytes:
    if sys.platform == "linux":
        with suppress(OSError):  # it has none
            return os.getxattr(folder, name)
    return b""


def _set_acl(target: Path | int, name: str, acl: bytes) -> None:
    if sys.platform != "linux":
        return
    if acl:
        os.setxattr(target, name, acl)
    else:
        with suppress(OSError):  # it has none
            os.removexattr(target, name)


def _entries(acl: bytes) -> list[tuple[int, int, int]]:
    return list(_ACL_ENTRY.iter_unpack(acl[_ACL_HEADER_BYTES:]))
