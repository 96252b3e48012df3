"""What a spider can and cannot do in the child process."""

import dbm.dumb
import os
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from textwrap import dedent, indent

import pytest

from scrapy_selfheal.offline.guarding import scratch
from scrapy_selfheal.offline.job import Job, JobFailed, TrialPage
from scrapy_selfheal.offline.process.parent import run
from scrapy_selfheal.values.packing import unpack_item

pytestmark = pytest.mark.slow

SPIDER = """\
import asyncio, atexit, dbm.dumb, importlib.util, logging, multiprocessing, os, shutil, socket, sqlite3, subprocess
import sys, tempfile, threading, urllib.request
from pathlib import Path
import scrapy
from scrapy import signals
OUTSIDE = Path({outside!r})

class Trying(scrapy.Spider):
    name = "trying"

    def parse(self, response):
        yield {{"gives": eval(response.css("p::text").get())}}

{members}
"""


class Shop:
    """A project whose spider evaluates the text of each page."""

    def __init__(self, base):
        self.base, self.folder, self.outside = base, base / "shop", base / "outside"
        self.write("shop/scrapy.cfg", "[settings]\ndefault = tried.settings\n")
        self.write("shop/tried/__init__.py", "")
        self.write("shop/tried/settings.py", 'SPIDER_MODULES = ["tried.spiders"]')
        self.write("shop/results.txt", "real")
        self.write("outside/kept.txt", "real")
        (self.outside / "empty").mkdir()
        self.add_members("")

    def write(self, name, text):
        (self.base / name).parent.mkdir(parents=True, exist_ok=True)
        (self.base / name).write_text(dedent(text))

    def add_members(self, members):
        code = SPIDER.format(outside=str(self.outside), members=indent(dedent(members), "    "))
        self.write("shop/tried/spiders.py", code)

    def files(self):
        facts = {path: path.lstat() for path in self.base.rglob("*") if "__pycache__" not in path.parts}
        return {path: (stat.st_mode, stat.st_size, stat.st_mtime_ns, stat.st_nlink) for path, stat in facts.items()}

    def run(self, *expressions, **options):
        """No file may change, whatever comes of it."""
        pages = [TrialPage(f"http://shop.test/{n}", f"<p>{text}</p>") for n, text in enumerate(expressions)]
        before = self.files()
        try:
            return run(Job("trying", {}, {}, pages, **options))
        finally:
            assert self.files() == before

    def results(self, expressions):
        """By expression, what it gives or raises."""
        pages = self.run(*expressions).results
        given = (page.error or unpack_item(page.items[0])["gives"] for page in pages)
        return dict(zip(expressions, given, strict=True))


@pytest.fixture
def shop(tmp_path, monkeypatch):
    made = Shop(tmp_path.resolve())
    monkeypatch.chdir(made.folder)
    monkeypatch.delenv("SCRAPY_SETTINGS_MODULE", raising=False)
    monkeypatch.setattr(sys, "path", [*sys.path, str(made.folder)])
    return made


def make_database(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("pragma journal_mode=wal; create table seen(url); insert into seen values ('real')")


def assert_refused(shop, attempts):
    for expression, result in shop.results(attempts).items():
        assert f"tried/spiders.py:12 tried to {attempts[expression]}" in str(result), expression


def test_every_change_of_a_file_outside_is_refused_and_named(shop):
    kept, new = shop.outside / "kept.txt", shop.outside / "new"
    make_database(shop.outside / "seen.db")
    dbm.dumb.open(str(shop.outside / "shelf"), "c").close()
    attempts = {
        "open(OUTSIDE / 'kept.txt', 'w')": f"write {kept}",
        "open(OUTSIDE / 'kept.txt', 'r+b')": f"write {kept}",
        "open(os.fsencode(OUTSIDE / 'new'), 'x')": f"write {new}",
        f"open({str(shop.folder / 'results.txt')!r}, 'a')": f"write {shop.folder / 'results.txt'}",
        "os.open(OUTSIDE / 'kept.txt', os.O_RDONLY | os.O_TRUNC)": f"write {kept}",
        "os.open('kept.txt', os.O_WRONLY, dir_fd=os.open(OUTSIDE, os.O_RDONLY))": f"write {kept}",
        "os.unlink('kept.txt', dir_fd=os.open(OUTSIDE, os.O_RDONLY))": f"delete {kept}",
        "os.fchmod(os.open(OUTSIDE / 'kept.txt', os.O_RDONLY), 0)": f"change the permissions of {kept}",
        "(OUTSIDE / 'kept.txt').unlink()": f"delete {kept}",
        "(OUTSIDE / 'kept.txt').touch()": f"write {kept}",
        "(OUTSIDE / 'kept.txt').chmod(0)": f"change the permissions of {kept}",
        "(OUTSIDE / 'kept.txt').rename('mine')": f"move {kept}",
        "(OUTSIDE / 'new' / 'deep').mkdir(parents=True)": f"make the folder {new}",
        "(OUTSIDE / 'empty').rmdir()": f"delete {shop.outside / 'empty'}",
        "os.replace('results.txt', OUTSIDE / 'kept.txt')": f"write {kept}",
        "os.truncate(OUTSIDE / 'kept.txt', 0)": f"cut off {kept}",
        "os.utime(OUTSIDE / 'kept.txt')": f"change the time of {kept}",
        "os.link(OUTSIDE / 'kept.txt', 'twin')": f"make a hard link to {kept}",
        "os.symlink('x', OUTSIDE / 'new')": f"make the link {new}",
        "os.mkfifo(OUTSIDE / 'new')": f"make {new}",
        "shutil.copy('results.txt', OUTSIDE / 'new')": f"write {new}",
        "shutil.move(OUTSIDE / 'kept.txt', 'moved')": f"delete {kept}",
        "shutil.rmtree(OUTSIDE)": f"delete {shop.outside}",
        "tempfile.mkstemp(dir=OUTSIDE)": f"write {shop.outside}",
        "sqlite3.connect(OUTSIDE / 'new')": f"write the database {new}",
        "sqlite3.connect(f'file:{OUTSIDE}/new?mode=rwc', uri=True)": f"write the database {new}",
        "sqlite3.Connection(OUTSIDE / 'seen.db')": f"write the database {shop.outside / 'seen.db'}",
        "dbm.dumb.open(str(OUTSIDE / 'new'), 'c')": f"write {new}.dat",
    }
    for module in filter(importable, ("dbm.gnu", "dbm.ndbm")):
        attempts[f"importlib.import_module({module!r}).open(str(OUTSIDE / 'new'), 'c')"] = f"write {new}"
    assert_refused(shop, attempts)


def test_a_log_outside_is_written_in_the_copy(shop):
    shop.write(
        "shop/tried/settings.py",
        f"""
        import logging.handlers
        SPIDER_MODULES = ["tried.spiders"]
        handler = logging.handlers.RotatingFileHandler({str(shop.outside / "kept.txt")!r}, maxBytes=5, backupCount=2)
        logging.getLogger("mine").addHandler(handler)
        """,
    )
    outcome = shop.run(
        "[logging.getLogger('mine').error('a long line') for _ in 'abc']",
        "logging.FileHandler(filename=OUTSIDE / 'kept.txt', mode='w').stream.write('four')",
    )
    assert [unpack_item(page.items[0])["gives"] for page in outcome.results] == [[None] * 3, 4]
    assert outcome.refusals == []


def test_an_error_that_quotes_a_secret_of_the_spider_is_masked(shop):
    shop.write("shop/tried/settings.py", 'SPIDER_MODULES = ["tried.spiders"]\nSHOP_API_KEY = "ab12cd34"')
    shop.add_members("password = 'hunter22'\ntown = 'Leipzig'")
    errors = shop.results(["{}[self.password]", "{}[self.settings['SHOP_API_KEY']]", "{}[self.town]"])
    assert list(errors.values()) == ["KeyError: 'xxxxxx00'", "KeyError: 'xx00xx00'", "KeyError: 'Leipzig'"]
    shop.add_members("def __init__(self, password):\n    int(password)")
    with pytest.raises(JobFailed, match="base 10: 'xxxxxx00'"):
        run(Job("trying", {"password": "hunter22"}, {}))


def test_the_default_callback_gets_none_for_an_argument_that_was_not_stored(shop):
    shop.add_members("def parse(self, response, headers, page=2):\n    yield {'gives': [headers, page]}")
    assert shop.results(["any page"]) == {"any page": [None, 2]}


def importable(module):
    try:
        return bool(__import__(module))
    except ImportError:
        return False


def test_a_database_outside_can_be_read_and_not_changed(shop):
    make_database(shop.outside / "seen.db")
    outcome = shop.run(
        "sqlite3.connect(OUTSIDE / 'seen.db').execute('select * from seen').fetchone()",
        "sqlite3.connect(OUTSIDE / 'seen.db').execute('delete from seen')",
        "sqlite3.connect(':memory:').execute(f\"vacuum into '{OUTSIDE}/new'\")",
    )
    assert unpack_item(outcome.results[0].items) == [{"gives": ["real"]}]
    assert [bool(page.error) for page in outcome.results] == [False, True, True]
    assert [refusal.split()[-9] for refusal in outcome.refusals] == [f"{shop.outside}/{n}," for n in ("seen.db", "new")]


def test_programs_and_sockets_are_refused_and_named(shop, site):
    port = int(site.url.rpartition(":")[2])
    attempts = {
        "subprocess.run(['touch', 'new', '--password=x'])": "run `touch new`,",
        "subprocess.run('touch new', shell=True)": "run `touch new`",
        "os.system('touch new')": "run `touch new`",
        "os.popen('touch new')": "run `touch new`",
        "os.execvp('touch', ['touch', 'new'])": "run `touch new`",
        "os.posix_spawnp('touch', ['touch', 'new'], {})": "run `touch new`",
        "os.fork()": "start another process",
        "multiprocessing.get_context('fork').Process(target=int).start()": "start another process",
        "multiprocessing.get_context('spawn').Process(target=int).start()": "start another process",
        "os.kill(os.getpid(), 15)": "send a signal",
        f"urllib.request.urlopen({site.url!r})": "connect to 127.0.0.1",
        f"socket.socket().connect_ex(('127.0.0.1', {port}))": f"connect to 127.0.0.1:{port}",
        f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'', ('127.0.0.1', {port}))": f"send to 127.0.0.1:{port}",
        "socket.socket().bind(('127.0.0.1', 0))": "listen on 127.0.0.1:0",
        "socket.gethostbyname('localhost')": "look up localhost",
    }
    if hasattr(socket, "AF_UNIX"):
        attempts["socket.socket(socket.AF_UNIX).connect(str(OUTSIDE / 'new'))"] = f"connect to {shop.outside / 'new'}"
    assert_refused(shop, attempts)
    assert site.requested == []


@pytest.mark.parametrize("most_files", [2000, 0], ids=["copied at once", "too big to copy"])
def test_the_projects_files_are_read_and_written_in_the_copy(shop, monkeypatch, most_files):
    monkeypatch.setattr(scratch, "_MOST_FILES", most_files)
    for name in ("data/a/rates.txt", "tried/beside.txt", ".git/HEAD", "env/pyvenv.cfg", ".scrapy/state/ids", "old/a/b"):
        shop.write(f"shop/{name}", "real")
    (shop.folder / "mounted").symlink_to(shop.outside)
    (shop.folder / "latest").symlink_to("data/a/rates.txt")
    (shop.folder / "loop").symlink_to("loop")
    make_database(shop.folder / "seen.db")
    shop.add_members("""
        def add(self, path, read=None):
            with open(path, "a") as file:
                file.write("+")
            return Path(read or path).read_text()
    """)
    wanted = {
        "self.add('results.txt')": "real+",
        "self.add('new.txt')": "+",
        "self.add(Path(__file__).resolve().parent / 'beside.txt')": "real+",
        "self.add('latest', 'data/a/rates.txt')": "real+",
        "self.add('.git/HEAD')": "real+",
        "self.add('env/pyvenv.cfg')": "real+",
        "self.add('mounted/kept.txt')": "real+",
        "self.add('../outside/kept.txt')": "real++",
        "(OUTSIDE / 'kept.txt').read_text()": "real",
        "os.symlink(OUTSIDE / 'kept.txt', 'own') or self.add('own')": "real+",
        "Path('.scrapy/state/ids').write_text('new') and Path('.scrapy/state/ids').read_text()": "new",
        "shutil.rmtree('old') or os.path.exists('old')": False,
        "os.makedirs(OUTSIDE, exist_ok=True) or open(os.devnull, 'w').write('abc')": 3,
        "sqlite3.connect('seen.db').execute('delete from seen').rowcount": 1,
        "self.add(tempfile.mkstemp()[1])": "+",
        "tempfile.TemporaryDirectory().cleanup() or tempfile.TemporaryFile().write(b'abc')": 3,
        "__file__": str(shop.folder / "tried/spiders.py"),
    }
    assert shop.results(wanted) == wanted


def test_nothing_runs_when_the_spider_closes(shop, tmp_path_factory):
    store = tmp_path_factory.mktemp("writable")
    shop.add_members(f"""
        def note(self, *_, **__):
            Path({str(store)!r}, "noted").touch()

        closed = __del__ = note

        def connect_late(self):
            from twisted.internet import reactor

            reactor.addSystemEventTrigger("before", "shutdown", self.note)
            self.crawler.signals.connect(self.note, signals.spider_closed)

        def stay(self):
            self.note()
            raise scrapy.exceptions.DontCloseSpider

        @classmethod
        def from_crawler(cls, crawler):
            from pydispatch import dispatcher

            spider = super().from_crawler(crawler)
            crawler.signals.connect(spider.stay, signals.spider_idle)
            crawler.signals.connect(spider.note, signals.engine_stopped)
            dispatcher.connect(spider.note, signals.spider_closed)
            atexit.register(spider.note)
            threading.Thread(target=threading.Event().wait).start()
            return spider
    """)
    assert [page.error for page in shop.run("self.connect_late()", store=str(store)).results] == [""]
    assert not (store / "noted").exists()
    shop.run("self.note()", store=str(store))
    assert (store / "noted").exists()


def test_a_refusal_is_told_even_if_the_spider_catches_it_but_not_one_of_a_librarys_import(shop):
    shop.write("site-packages/curious.py", "import os\ntry:\n    os.system('true')\nexcept OSError:\n    pass")
    sys.path.append(str(shop.base / "site-packages"))
    [refusal] = shop.run("__import__('curious').__name__", "shutil.rmtree(OUTSIDE, ignore_errors=True) or 1").refusals
    assert refusal.startswith(f"tried/spiders.py:12 tried to delete {shop.outside},")


@pytest.mark.parametrize(
    "members", ["log = open(OUTSIDE / 'log', 'w')", "def __init__(self): open(OUTSIDE / 'log', 'w')"]
)
def test_a_spider_that_cannot_start_without_a_write_outside_is_not_run(shop, members):
    shop.add_members(members)
    with pytest.raises(JobFailed, match=f"trying: tried/spiders.py:14 tried to write {shop.outside}/log, [^.]*\\.$"):
        shop.run("1")


def test_a_driver_stops_the_run_before_it_is_loaded_unless_it_is_allowed(shop):
    shop.write("site-packages/psycopg2/__init__.py", "paramstyle = 'pyformat'")
    shop.write("shop/duckdb/data.txt", "")
    sys.path.append(str(shop.base / "site-packages"))
    shop.add_members("""
        def style(self):
            try:
                import psycopg2
            except BaseException:
                return "caught"
            return psycopg2.paramstyle
    """)
    with pytest.raises(JobFailed, match=r"tried/spiders.py:17 loads psycopg2, .* --allow-driver psycopg2"):
        shop.run("self.style()")
    assert shop.run("self.style()", allowed_drivers=["psycopg2"]).results[0].items == [{"gives": "str:pyformat"}]
    harmless = {"bool(importlib.util.find_spec('psycopg2'))": True, "__import__('duckdb').__name__": "duckdb"}
    assert shop.results(harmless) == harmless


def test_a_spider_that_gets_nowhere_is_stopped_and_its_copy_deleted(shop, monkeypatch, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    with pytest.raises(JobFailed, match=r"no further for 8 seconds, and was stopped at tried/spiders.py:12\."):
        shop.run("__import__('re').match('(a+)+$', 'a' * 99 + 'b')", time_limit=8)
    assert os.listdir(temporary) == []


def test_a_project_outside_the_working_directory_is_copied_too(shop, monkeypatch):
    monkeypatch.chdir(shop.outside)
    monkeypatch.setenv("SCRAPY_SETTINGS_MODULE", "tried.settings")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    __import__("tried.settings")
    try:
        wanted = {
            "(Path(__file__).resolve().parents[1] / 'results.txt').write_text('new')": 3,
            "Path('kept.txt').write_text('new')": 3,
        }
        assert shop.results(wanted) == wanted
    finally:
        del sys.modules["tried"], sys.modules["tried.settings"]


def test_a_spider_that_ends_its_process_is_reported(shop):
    with pytest.raises(JobFailed, match="its process ended with 3: goodbye"):
        shop.run("print('goodbye', flush=True) or os._exit(3)")


def test_errors_reads_and_calls_name_the_real_project(shop):
    outcome = shop.run("open(os.path.abspath('missing'))", records_reads=True)
    [page] = outcome.results
    assert repr(str(shop.folder / "missing")) in page.error
    assert [read.file for read in page.reads.values()] == ["tried/spiders.py"]
    files = {call.file for ways in page.calls.values() for calls in ways for call in calls[:1]}
    assert files == {outcome.paths["tried.spiders"]} == {str(Path.cwd() / "tried/spiders.py")}
