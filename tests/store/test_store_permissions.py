"""Who can read a store and a report."""

import os
import stat
import struct
import tempfile
from pathlib import Path

import pytest

from scrapy_selfheal.report.document import write_report
from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.base import copy_store
from scrapy_selfheal.store.errors import StoreUnavailable
from tests.store.store_helpers import KEY, advance, whole_version

ANNA, BORIS, STRANGER, TEAM = 61001, 61002, 61003, 61100  # each user's own group has the user's number

as_several_users = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as several users")


@pytest.fixture(params=[0o022, 0o002, 0o077], ids=oct)
def umask(request):
    before = os.umask(request.param)
    yield
    os.umask(before)


@pytest.fixture
def folder():
    """Anna's. Other users cannot enter tmp_path."""
    with tempfile.TemporaryDirectory() as name:
        os.chown(name, ANNA, ANNA)
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture
def succeeds_as(exit_code_of):
    def act(user, action, root):
        os.setgroups([] if user == STRANGER else [TEAM])
        os.setgid(user)
        os.setuid(user)
        try:
            action(open_store(str(root)))
        except StoreUnavailable:
            os._exit(13)

    open_store("loads-the-module-while-we-may-read-it")
    return lambda *arguments: {0: True, 13: False}[exit_code_of(act, *arguments)]


def write(store):
    store.update(KEY, advance)


def modes(root):
    return {stat.S_IMODE(path.stat().st_mode) for path in root.rglob("*")}


def open_to_all(root):
    """As the first release left it."""
    for path in (root, *root.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)


def test_a_new_store_and_its_copy_are_their_owners(umask, tmp_path):
    write(store := open_store(str(tmp_path / "store")))
    copy_store(store, open_store(str(tmp_path / "copy")))
    assert modes(tmp_path) == {0o700, 0o600}


@pytest.mark.parametrize("mode", [0o755, 0o750, 0o1777], ids=oct)
def test_a_folder_that_was_merely_made_shares_nothing(tmp_path, mode):
    tmp_path.chmod(mode)
    write(open_store(str(tmp_path)))
    assert (stat.S_IMODE(tmp_path.stat().st_mode), modes(tmp_path)) == (mode, {0o700, 0o600})


@pytest.mark.skipif(os.geteuid() != 0, reason="root is the one user who is sure to have a group of their own")
def test_nor_does_one_that_only_its_owners_own_group_may_write_in(tmp_path):
    tmp_path.chmod(0o775)
    write(open_store(str(tmp_path / "store")))
    assert modes(tmp_path) == {0o700, 0o600}


def test_a_store_of_the_first_release_is_closed_by_the_first_write(tmp_path):
    root = tmp_path / "store"
    write(open_store(str(root)))
    (root / "photos").mkdir()
    open_to_all(root)
    assert whole_version(open_store(str(root))) == 1 and modes(root) == {0o755, 0o644}
    open_store(str(root)).update("another", advance)
    assert stat.S_IMODE((root / "photos").stat().st_mode) == 0o755
    (root / "photos").rmdir()
    assert modes(root) == {0o700, 0o600}


@pytest.mark.parametrize(("mode", "of_report"), [(0o755, 0o600), (0o1777, 0o600), (0o2750, 0o640)], ids=oct)
def test_a_report_is_as_private_as_its_folder_says(umask, tmp_path, mode, of_report):
    tmp_path.chmod(mode)
    (tmp_path / "earlier.html").write_text("")
    for name in ("new.html", "earlier.html"):
        write_report(open_store(str(tmp_path / "store")), tmp_path / name)
    assert modes(tmp_path) == {of_report}


def with_team(mode):
    def share(folder):
        os.chown(folder, ANNA, TEAM)
        folder.chmod(mode)

    return share


def with_boris(*kinds):
    """As `setfacl -m u:boris:rwx` does."""
    entries = [(0x01, 7, -1), (0x02, 7, BORIS), (0x04, 5, -1), (0x10, 7, -1), (0x20, 5, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)

    def share(folder):
        try:
            for kind in kinds:
                os.setxattr(folder, f"system.posix_acl_{kind}", acl)
        except OSError:
            pytest.skip("this file system has no ACLs")

    return share


SHARING = {
    "setgid": with_team(0o2775),
    "group": with_team(0o775),
    "closed group": with_team(0o770),
    "ACL": with_boris("access"),
    "default ACL": with_boris("access", "default"),
}


@as_several_users
@pytest.mark.parametrize("how", SHARING)
@pytest.mark.parametrize("place", ["", "store"])
def test_two_users_share_a_store_on_purpose(umask, folder, succeeds_as, how, place):
    SHARING[how](folder)
    root = folder / place
    assert all(succeeds_as(user, write, root) for user in (BORIS, ANNA, BORIS))
    assert whole_version(open_store(str(root))) == 3
    assert not succeeds_as(STRANGER, whole_version, root)
    assert succeeds_as(ANNA, lambda store: store.delete(KEY), root)


@as_several_users
@pytest.mark.parametrize("how", SHARING)
def test_a_store_is_shared_later_and_its_owner_opens_it_with_a_write(folder, succeeds_as, how):
    assert succeeds_as(ANNA, write, folder) and not succeeds_as(BORIS, whole_version, folder)
    SHARING[how](folder)
    assert succeeds_as(ANNA, write, folder) and succeeds_as(BORIS, write, folder)


@as_several_users
def test_a_group_may_be_given_only_the_right_to_read(folder, succeeds_as):
    with_team(0o2750)(folder)
    assert succeeds_as(ANNA, write, folder) and succeeds_as(BORIS, whole_version, folder)
    assert not succeeds_as(BORIS, write, folder)


@as_several_users
def test_a_folder_that_all_may_write_in_is_for_all(umask, folder, succeeds_as):
    folder.chmod(0o777)
    assert all(succeeds_as(user, write, folder) for user in (STRANGER, BORIS, ANNA, STRANGER))


@as_several_users
def test_a_write_by_root_does_not_shut_the_owner_out(folder, succeeds_as):
    write(open_store(str(folder)))
    assert succeeds_as(ANNA, write, folder) and not succeeds_as(BORIS, whole_version, folder)
