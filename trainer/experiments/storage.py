"""The database of a search's trials. A URL may contain a password, so no message repeats any part of it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
from alembic.util import CommandError
from optuna.exceptions import StorageInternalError
from sqlalchemy import URL, NullPool, create_engine, inspect, make_url
from sqlalchemy.exc import DatabaseError, SQLAlchemyError

from ctgen.common.errors import InputError

MAX_ATTEMPTS = 4
LOCK_TIMEOUT_SECONDS = 60


def make_sqlite_url(path: Path) -> str:
    return URL.create("sqlite", database=str(path.resolve())).render_as_string()


def get_sqlite_path(url: str) -> Path | None:
    """Returns the file that `url` names, or None if it is not an SQLite URL."""
    try:
        parsed = make_url(url)
    except SQLAlchemyError, ValueError:
        raise InputError(
            "--storage is not a database URL; write it like sqlite:///search.db or postgresql://user@host/name"
        ) from None
    return Path(parsed.database) if parsed.get_backend_name() == "sqlite" and parsed.database else None


@contextmanager
def open_study(url: str, name: str) -> Iterator[optuna.Study]:
    verbosity, file = optuna.logging.get_verbosity(), get_sqlite_path(url)
    description = f"the search's storage {file}" if file else "the database that --storage names"
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        if file:
            _check_file(file)
        storage = _connect_storage(url, file, description)
        try:
            yield optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
        finally:
            storage.remove_session()
            storage.engine.dispose()
    except (SQLAlchemyError, StorageInternalError) as error:
        remedy = "it must be a database that can be written" if file else "check its kind, address and login"
        raise InputError(f"cannot use {description} ({type(error).__name__}); {remedy}") from None
    finally:
        optuna.logging.set_verbosity(verbosity)


def _check_file(file: Path) -> None:
    """Optuna would add its tables to any database."""
    file.parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(
        make_sqlite_url(file), poolclass=NullPool, connect_args={"timeout": LOCK_TIMEOUT_SECONDS}
    )
    if (tables := inspect(engine).get_table_names()) and not {"studies", "version_info"} & set(tables):
        raise InputError(f"{file} is another program's database; name a new file with --storage")


def _connect_storage(
    url: str, file: Path | None, description: str, attempts: int = MAX_ATTEMPTS
) -> optuna.storages.RDBStorage:
    options = {"connect_args": {"timeout": LOCK_TIMEOUT_SECONDS}} if file else {"pool_pre_ping": True}
    try:
        return optuna.storages.RDBStorage(url, options)
    except ImportError as error:
        driver = getattr(error.__cause__, "name", None) or error.name
        raise InputError(f"--storage needs its database's driver; install the package for {driver}") from None
    except (DatabaseError, CommandError, RuntimeError) as error:
        # Concurrent workers race to create the tables; a retry finds them complete.
        if attempts > 1:
            time.sleep(0.3)
            return _connect_storage(url, file, description, attempts - 1)
        if isinstance(error, DatabaseError):
            raise
        raise InputError(
            f"{description} was made by another version of Optuna, or by another program"
        ) from None
