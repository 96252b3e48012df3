"""What is particular to buckets: racing without locks, credentials, and failures."""

import signal
import traceback
from urllib.parse import quote

import pytest

from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.errors import StoreUnavailable
from tests.buckets import BUCKET, KEY_ID, SECRET, Service, access_to
from tests.store.store_helpers import KEY, advance, name, version, whole_version


@pytest.fixture
def location(bucket_url):
    return bucket_url


def before(store, call, action, monkeypatch):
    """Run `action` just before the store next makes this call to its bucket."""
    real = getattr(store._client, call)

    def delayed(*arguments):
        monkeypatch.setattr(store._client, call, real)
        action()
        return real(*arguments)

    monkeypatch.setattr(store._client, call, delayed)


def test_a_blob_that_a_rival_adds_again_is_not_collected(store, opened, location, raw, monkeypatch):
    store.update(KEY, advance)
    before(store, "delete", lambda: opened(location).update(KEY, lambda _: version(1)), monkeypatch)
    store.update(KEY, advance)  # it drops the first page
    assert (whole_version(store), set(raw.all())) == (1, {"document", name(1)})


def test_a_blob_that_a_rival_has_uploaded_and_not_yet_named_is_not_collected(store, opened, location, monkeypatch):
    rival, collect = opened(location), store._client.delete
    store.update(KEY, advance)
    monkeypatch.setattr(store._client, "delete", (postponed := []).append)
    store.update(KEY, advance)
    before(rival, "replace", lambda: collect(*postponed), monkeypatch)
    rival.update(KEY, lambda _: version(1))
    assert whole_version(store) == 1


@pytest.mark.parametrize("existing", [False, True], ids=["first write", "later write"])
@pytest.mark.parametrize("deletes", [False, True], ids=["written", "deleted"])
def test_a_writer_that_is_overtaken_uploads_again(store, opened, location, raw, monkeypatch, existing, deletes):
    def overtake():
        opened(location).update(KEY, lambda _: version(10))
        if deletes:
            opened(location).delete(KEY)

    if existing:
        store.update(KEY, advance)
    before(store, "replace", overtake, monkeypatch)
    store.update(KEY, advance)
    number = 1 if deletes else 11
    assert (whole_version(store), set(raw.all())) == (number, {"document", name(number)})


def test_a_write_whose_answer_is_lost_is_made_once(relay, opened):
    def lose_answer(request):
        answer = relay.pass_on(request)
        if request.command != "PUT" or "/documents/" not in request.path:
            return answer
        relay.answer = relay.pass_on
        opened(relay.url).update(KEY, advance)
        return 503, {}, b""

    store = opened(relay.url)
    store.update(KEY, advance)
    relay.answer = lose_answer
    store.update(KEY, advance)
    assert whole_version(store) == 3


def test_the_store_works_again_when_the_service_is_back(relay, opened):
    store = opened(relay.url)
    store.update(KEY, advance)
    relay.stop()
    for call in (store.read, store.revision, store.delete, lambda _: store.keys(), lambda k: store.update(k, advance)):
        with pytest.raises(StoreUnavailable, match=f"{relay.url}: Connection refused$"):
            call(KEY)
    relay.start()
    store.retry()
    store.update(KEY, advance)
    assert whole_version(store) == 2


def test_a_frozen_service_times_out(opened, location, minio):
    minio.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(StoreUnavailable, match=r"Timeout$"):
            opened(f"{location}?timeout=0.1").read(KEY)
    finally:
        minio.process.send_signal(signal.SIGCONT)


def test_a_full_bucket_keeps_the_last_version(relay, opened):
    full = (507, {}, b"<Error><Code>StorageFull</Code><Message>No room</Message></Error>")
    store = opened(relay.url)
    store.update(KEY, advance)
    relay.answer = lambda request: full if request.command == "PUT" else relay.pass_on(request)
    with pytest.raises(StoreUnavailable, match=r"StorageFull: No room$"):
        store.update(KEY, advance)
    assert whole_version(store) == 1


def test_a_missing_bucket_is_not_taken_for_an_empty_one(opened, location):
    store = opened(location.replace(BUCKET, "mistyped"))
    assert not store.exists()
    for call in (store.read, lambda _: store.keys(), lambda key: store.update(key, advance)):
        with pytest.raises(StoreUnavailable, match="no such bucket"):
            call(KEY)


def test_stores_and_other_data_share_a_bucket(store, opened, location, raw):
    inner = opened(f"{location}/documents/Bücher 1/")
    theirs = ["documents/Read me.json", "documents/a", f"blobs/{KEY}/notes.txt"]
    for path in theirs:
        raw.objects.put(path, b"theirs")
    store.update(KEY, advance)
    inner.update("extra", advance)
    assert (store.keys(), inner.keys(), whole_version(inner, "extra")) == ([KEY], ["extra"], 1)
    store.delete(KEY)
    assert all(raw.objects.head(path) for path in theirs)


def test_keys_come_from_the_url_or_else_the_settings_or_else_the_environment(location, minio, monkeypatch):
    settings = access_to(minio.port) | {"AWS_SECRET_ACCESS_KEY": f"{SECRET}\n", "AWS_SESSION_TOKEN": None}
    monkeypatch.setenv("AWS_SESSION_TOKEN", "")
    open_store(location).update(KEY, advance)
    for variable in ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.setenv(variable, "of-another-account")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{minio.port}/elsewhere")
    assert whole_version(open_store(location, settings)) == 1
    with_keys = open_store(
        location.replace("//", f"//{KEY_ID}:{quote(SECRET, safe='')}@"), settings | {"AWS_ACCESS_KEY_ID": "another"}
    )
    assert (with_keys.location, whole_version(with_keys)) == (location, 1)


def test_the_token_and_the_region_are_sent_and_no_secret_is_shown(relay):
    def quote_request(request):
        return 403, {}, f"<Error><Code>Denied</Code><Message>Not {KEY_ID}</Message>{request.headers}</Error>".encode()

    relay.answer = quote_request
    settings = access_to(relay.port) | {"AWS_SESSION_TOKEN": "s3cret-token", "AWS_REGION_NAME": "eu-north-1"}
    with pytest.raises(StoreUnavailable, match=r"Denied: Not \*\*\*$") as raised:
        open_store(relay.url, settings).keys()
    headers = relay.requests[-1].headers
    assert headers["x-amz-security-token"] == "s3cret-token" and "/eu-north-1/s3/" in headers["Authorization"]
    assert "tester" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("url", "settings", "message"),
    [
        ("s3:/id:sesame@crawls", {}, "cannot be read"),
        ("s3://", {}, "cannot be read"),
        ("s3://crawls/a?password=sesame", {}, "cannot be read"),
        ("s3://crawls/../sesame", {}, "its prefix"),
        ("s3://crawls?timeout=0", {}, "its timeout"),
        ("az://id:sesame@crawls", {}, "only s3://"),
        ("s3://crawls", {"AWS_SECRET_ACCESS_KEY": "sesame"}, "given together"),
        ("s3://crawls", {"AWS_ENDPOINT_URL": "127.0.0.1:9000"}, "AWS_ENDPOINT_URL must be"),
        ("s3://crawls", {"AWS_ENDPOINT_URL": "http://id:sesame@127.0.0.1"}, "AWS_ENDPOINT_URL must be"),
        ("s3://crawls", {"AWS_REGION_NAME": "EU (Ireland)"}, "name of a region"),
    ],
)
def test_a_bad_url_or_setting_is_explained_without_its_secret(location, url, settings, message):
    with pytest.raises(ValueError, match=message) as raised:
        open_store(url, settings)
    assert "sesame" not in "".join(traceback.format_exception(raised.value, limit=0))


class Imitation(Service):
    """As much of Google's and Azure's services as a write needs. It refuses to replace an object unconditionally."""

    def __init__(self, condition, listing):
        self.objects, self._condition, self._listing = {}, condition, listing
        super().__init__(self._answer)

    def _answer(self, request):
        if "prefix=" in request.path:
            return 200, {}, self._listing
        number, content = self.objects.get(request.path, (0, b""))
        if request.command == "PUT":
            if number and request.headers[self._condition] != str(number):
                return 412, {}, b""
            number, _ = self.objects[request.path] = number + 1, request.body
        headers = {"ETag": number, "x-goog-generation": number, "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        return 200 if number else 404, headers, b"" if request.command == "PUT" else content


@pytest.mark.parametrize(
    ("scheme", "condition", "listing"),
    [
        ("gs", "x-goog-if-generation-match", b"<ListBucketResult/>"),
        ("az", "If-Match", b"<EnumerationResults><Blobs/></EnumerationResults>"),
    ],
    ids=["gs", "az"],
)
@pytest.mark.usefixtures("no_credentials")
def test_other_services_get_conditional_writes(scheme, condition, listing, monkeypatch):
    def overtaken_once(document):
        if not asked:
            asked.append(True)
            open_store(url).update(KEY, advance)
        return advance(document)

    service, url = Imitation(condition, listing), f"{scheme}://{BUCKET}/selfheal"
    endpoint = f"http://127.0.0.1:{service.port}"
    environment = {"GOOGLE_BASE_URL": endpoint, "GOOGLE_BEARER_TOKEN": "sesame", "AZURE_STORAGE_ENDPOINT": endpoint}
    environment |= {"AZURE_STORAGE_ACCOUNT_NAME": "tester", "AZURE_STORAGE_SAS_KEY": "sv=1&sig=sesame"}
    for variable, value in environment.items():
        monkeypatch.setenv(variable, value)
    store = open_store(url)
    try:
        for number in (2, 4):
            asked = []
            store.update(KEY, overtaken_once)
            assert whole_version(store) == number
    finally:
        service.stop()
    with pytest.raises(StoreUnavailable, match=f"{url}: Connection refused$"):
        store.read(KEY)
