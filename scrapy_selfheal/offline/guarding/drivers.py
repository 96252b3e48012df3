"""Stops at the import of a library that reaches databases, servers or its own files from compiled code.

Python raises no audit event for what such a library does, so the guard cannot refuse it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# By the name that is imported. Drivers in pure Python, such as PyMySQL, pymongo and redis, use Python's sockets.
_DATABASE_SERVERS = """
    adbc_driver_manager aerospike connectorx couchbase cx_Oracle fdb firebird hdbcli ibm_db mariadb MySQLdb
    _mysql_connector mssql_python oracledb pgdb psycopg psycopg2 psycopg2cffi psqlpy pylibmc pymssql pyodbc pypyodbc
    teradatasql turbodbc ldap
"""
_DATABASE_FILES = """
    apsw berkeleydb bsddb3 chdb deltalake duckdb h5py kuzu lancedb leveldb libsql lmdb plyvel pysqlcipher3 pysqlite3
    rocksdb rocksdict sqlcipher3 sqlean unqlite
"""
_NETWORK = """
    confluent_kafka curl_cffi grpc impit librabbitmq obstore primp pulsar pycurl pygit2 rnet ssh2 tls_client uvloop zmq
"""
DRIVERS = frozenset(f"{_DATABASE_SERVERS} {_DATABASE_FILES} {_NETWORK}".split())


class DriverWatch(MetaPathFinder, Loader):
    """Calls `stop` in place of loading a driver. Asking whether one is installed is no import."""

    def __init__(self, allowed: Collection[str], stop: Callable[[str], None]) -> None:
        self._watched, self._stop = DRIVERS.difference(allowed), stop

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._watched:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        # A plain folder of that name, such as `duckdb/` with data in it, has a spec without an origin.
        is_installed = any(spec and spec.origin for spec in specs)
        return ModuleSpec(name, self) if is_installed else None

    def exec_module(self, module: ModuleType) -> None:
        self._stop(module.__name__)
