"""Backups of the local server: a zip of its graph and the uploaded photos, without its users or password."""

import shutil
import zipfile
import zlib
from contextlib import closing
from pathlib import Path, PurePosixPath

from fgkg.domain.errors import DatabaseError, InputError
from fgkg.domain.files import atomic_write
from fgkg.graph.database import Database
from fgkg.server.connection import connect, open_database
from fgkg.server.dump import load_dump, write_dump
from fgkg.server.local import LocalServer

_DUMP = "graph.msgpack"
_UPLOADS = "uploads"
_FORMAT = b"fgkg backup 2"
_FORMATS = {b"fgkg backup": {"databases/neo4j", "transactions/neo4j"}, _FORMAT: {_DUMP}}
"""What a backup holds beside the uploads, by its zip comment. The first format copied the store's files."""
_ANY_DATA = """
MATCH (n) WHERE NOT (n:Fgkg AND (n:Category OR n:Attribute OR n:Color OR n:Schema OR n:Collection))
RETURN 1 LIMIT 1
"""


def back_up(server: LocalServer, target: Path, replace: bool = False) -> Path:
    """Writes a backup. Other clients are shut out meanwhile, so that it shows the graph at one moment."""
    if target.exists() and not replace:
        raise InputError(f"{target} exists; name another file, or add --replace")
    if not (server.data / "databases" / "neo4j").is_dir():
        raise DatabaseError(f"there is no graph to back up in {server.home}")
    if not target.parent.is_dir():
        raise InputError(f"{target.parent}: no such folder")
    # A failed draft is removed before the server resumes, which on a full disk needs that room.
    with (
        server.paused(),
        atomic_write(target, private=True) as draft,
        server.started_privately() as login,
        closing(Database(login)) as database,
    ):
        _write_archive(database, server.home, draft)
    return target


def restore(server: LocalServer, source: Path, replace: bool) -> None:
    """Puts a backup in place of the present graph, which is kept until the restored one has opened."""
    incoming, outgoing = LocalServer(server.folder / "incoming"), server.folder / "data.outgoing"
    with server.lock():
        if outgoing.exists():
            raise DatabaseError(
                f"an earlier restore was cut short; keep or remove the old graph in {outgoing}"
            )
        _discard(incoming)
        try:
            _extract(source, incoming.data)
            if not replace and server.data.exists() and _holds_data():
                raise InputError("the database holds data; add --replace to put the backup in its place")
            with server.paused():
                if (incoming.data / _DUMP).exists():
                    _build_store(incoming)
                _restore_uploads(incoming.data / _UPLOADS, server.home / _UPLOADS)
                _swap_stores(server, incoming.data, outgoing)
        finally:
            _discard(incoming)


def _write_archive(database: Database, home: Path, path: Path) -> None:
    with zipfile.ZipFile(
        path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        archive.comment = _FORMAT
        with archive.open(_DUMP, "w", force_zip64=True) as dump:
            write_dump(database, dump)
        for upload in sorted((home / _UPLOADS).rglob("*")):
            archive.write(upload, upload.relative_to(home))


def _extract(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    try:
        with zipfile.ZipFile(source) as archive:
            if archive.comment.startswith(b"fgkg backup ") and archive.comment not in _FORMATS:
                raise InputError(f"{source} was made by a newer fgkg; upgrade fgkg")
            names = [PurePosixPath(name).parts for name in archive.namelist()]
            contents = {"/".join(name[:2]) for name in names if name[:1] != (_UPLOADS,)}
            if contents != _FORMATS.get(archive.comment):
                raise zipfile.BadZipFile("it holds other files")
            if any(".." in name for name in names):
                raise zipfile.BadZipFile("it names files outside the store")
            needed = sum(member.file_size for member in archive.infolist())
            if needed > shutil.disk_usage(folder).free:
                raise InputError(f"{source} needs {needed / 1e9:.1f} GB, which {folder} does not have free")
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{source}: not a whole fgkg backup ({error})") from error


def _holds_data() -> bool:
    with closing(connect()) as database:
        return bool(database.read(_ANY_DATA))


def _build_store(server: LocalServer) -> None:
    """Turns the dump in a new server's data folder into a store."""
    with (
        server.started_privately() as login,
        closing(Database(login)) as database,
        (server.data / _DUMP).open("rb") as dump,
    ):
        load_dump(database, dump)
    (server.data / _DUMP).unlink()


def _restore_uploads(restored: Path, folder: Path) -> None:
    """Adds the backup's uploads to `folder`. Their paths come from their content, so none conflict."""
    if restored.exists():
        for owner in restored.iterdir():
            owner.chmod(0o700)
        shutil.copytree(restored, folder, copy_function=shutil.move, dirs_exist_ok=True)
        shutil.rmtree(restored)


def _swap_stores(server: LocalServer, incoming: Path, outgoing: Path) -> None:
    if server.data.exists():
        server.data.rename(outgoing)
    try:
        incoming.rename(server.data)
        open_database().close()
    except BaseException:
        server.stop()
        shutil.rmtree(server.data, ignore_errors=True)
        if outgoing.exists():
            outgoing.rename(server.data)
        raise
    shutil.rmtree(outgoing, ignore_errors=True)


def _discard(server: LocalServer) -> None:
    server.kill()
    shutil.rmtree(server.home, ignore_errors=True)
