import traceback

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.base import blob_name, checked_key, key_for

PASSWORD = "sesame"


def test_names_never_change():
    # Existing stores are found by these names.
    assert key_for("Bücher", "parse_list", "shop.example:8080") == "bucher-parse-list-shop-example-8080-58ddf2ccd655"
    assert key_for("図書") == "key-b93df06d6522"
    assert blob_name(b"", "html") == "e3b0c44298fc1c149afbf4c8996fb924.html.gz"


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(), st.text())
def test_any_parts_make_a_valid_key_that_depends_on_where_they_split(first, second):
    keys = {key_for(first, second), key_for(first + second), key_for(first, second, ""), key_for(f"{first} {second}")}
    assert len({checked_key(key) for key in keys}) == 4


def test_a_relative_path_is_fixed_when_the_store_is_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert open_store("data/store").location == str(tmp_path / "data" / "store")


@pytest.mark.parametrize("path", ["file", "file/store"])
def test_a_file_is_no_store(tmp_path, path):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match="file is a file"):
        open_store(str(tmp_path / path))


def test_a_location_holds_no_credentials(redis_server):
    address = f"127.0.0.1:{redis_server.port}"
    store = open_store(f"rediss://user:{PASSWORD}@{address}?db=3&ssl_cert_reqs=required&ssl_password={PASSWORD}")
    assert store.location == f"rediss://{address}/3"


@pytest.mark.parametrize(
    ("location", "message"),
    [
        (" ", "empty"),
        ("ftp://user:{}@127.0.0.1/store", "not ftp://"),
        (":{}@redis://127.0.0.1", "not another URL"),
        ("redis:/:{}@127.0.0.1", "names no server"),
        ("redis://:{}@", "names no server"),
        ("redis://:{}/x@127.0.0.1", "names no server"),
        ("redis://user:{}/x@127.0.0.1", "cannot be read"),
        ("redis://user:12/{}@127.0.0.1", "database number"),
        ("redis://user:12#{}@127.0.0.1", "database number"),
        ("redis://user:12?{}=x@127.0.0.1", "known options"),
        ("redis://:{}@127.0.0.1:99999", "cannot be read"),
        ("redis://:{}@[::1", "cannot be read"),
        ("redis://:{}@127.0.0.1/zero", "database number"),
        ("redis://:{}@127.0.0.1?decode_responses=1", "known options"),
        ("redis://127.0.0.1?socket_timeout={}", "wrong name or value"),
        ("redis://127.0.0.1?ssl_password={}", "wrong name or value"),
        ("redis://:{}@127.0.0.1?prefix=a*", "prefix"),
    ],
)
def test_a_bad_location_is_explained_without_its_password(location, message):
    with pytest.raises(ValueError, match=message) as raised:
        open_store(location.format(PASSWORD))
    assert PASSWORD not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(("location", "extra"), [("redis://127.0.0.1", "redis"), ("s3://crawls", "bucket")])
def test_only_its_own_store_needs_an_extra(tmp_path, python, location, extra):
    script = """
import sys
sys.modules["redis"] = sys.modules["obstore"] = None
from scrapy_selfheal.store import open_store
print(open_store(sys.argv[1]).keys())
open_store(sys.argv[2])
"""
    result = python("-c", script, tmp_path, location)
    assert result.stdout == "[]\n"
    assert result.stderr.endswith(f"install scrapy-selfheal[{extra}]\n")
