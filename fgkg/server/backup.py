"""Backups of the local server: a zip of its store and the uploaded photos, without its users or password."""

import shutil
import zipfile
import zlib
from contextlib import closing
from pathlib import Path, PurePosixPath

from fgkg.domain.errors import DatabaseError, InputError
from fgkg.domain.files import atomic_write
from fgkg.server.connection import connect, open_database
from fgkg.server.local import LocalServer

_STORE = ("databases/neo4j", "transactions/neo4j")
_UPLOADS = "uploads"
_ZIP_COMMENT = b"fgkg backup"
_ANY_DATA = """
MATCH (n) WHERE NOT (n:Fgkg AND (n:Category OR n:Attribute OR n:Color OR n:Schema OR n:Collection))
RETURN 1 LIMIT 1
"""


def back_up(server: LocalServer, target: Path, replace: bool = False) -> Path:
    """Writes a backup while the server is stopped, as Community Edition cannot copy a running store."""
    if target.exists() and not replace:
        raise InputError(f"{target} exists; name another file, or add --replace")
    with atomic_write(target, private=True) as draft, server.lock():
        if not (server.data / _STORE[0]).is_dir():
            raise DatabaseError(f"there is no graph to back up in {server.home}")
        was_running = server.stop()
        try:
            _write_archive(server, draft)
        except BaseException:
            draft.unlink()  # on a full disk, the server needs that room to start again
            raise
        finally:
            if was_running:
                server.start()
    return target


def restore(server: LocalServer, source: Path, replace: bool) -> None:
    """Puts a backup in place of the present graph, which is kept until the restored one has opened."""
    incoming, outgoing = server.folder / "data.incoming", server.folder / "data.outgoing"
    with server.lock():
        if outgoing.exists():
            raise DatabaseError(
                f"an earlier restore was cut short; keep or remove the old graph in {outgoing}"
            )
        shutil.rmtree(incoming, ignore_errors=True)
        try:
            _extract(source, incoming)
            if not replace and server.data.exists() and _holds_data():
                raise InputError("the database holds data; add --replace to put the backup in its place")
            _restore_uploads(incoming / _UPLOADS, server.home / _UPLOADS)
            server.stop()
            if server.data.exists():
                server.data.rename(outgoing)
            incoming.rename(server.data)
        finally:
            shutil.rmtree(incoming, ignore_errors=True)
        try:
            open_database().close()
        except BaseException:
            server.stop()
            shutil.rmtree(server.data)
            if outgoing.exists():
                outgoing.rename(server.data)
            raise
        shutil.rmtree(outgoing, ignore_errors=True)


def _restore_uploads(restored: Path, folder: Path) -> None:
    """Adds the backup's uploads to `folder`. Their paths come from their content, so none conflict."""
    if restored.exists():
        for owner in restored.iterdir():
            owner.chmod(0o700)
        shutil.copytree(restored, folder, copy_function=shutil.move, dirs_exist_ok=True)
        shutil.rmtree(restored)


def _holds_data() -> bool:
    with closing(connect()) as database:
        return bool(database.read(_ANY_DATA))


def _write_archive(server: LocalServer, path: Path) -> None:
    folders = {name: server.data / name for name in _STORE} | {_UPLOADS: server.home / _UPLOADS}
    with zipfile.ZipFile(
        path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        archive.comment = _ZIP_COMMENT
        for name, folder in folders.items():
            for member in sorted(folder.rglob("*")):
                archive.write(member, name / member.relative_to(folder))


def _extract(source: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(source) as archive:
            names = [PurePosixPath(name).parts for name in archive.namelist()]
            folders = {"/".join(name[:2]) for name in names if name[:1] != (_UPLOADS,)}
            if archive.comment != _ZIP_COMMENT or folders != set(_STORE):
                raise zipfile.BadZipFile("it holds other files")
            if any(".." in name for name in names):
                raise zipfile.BadZipFile("it names files outside the store")
            needed = sum(member.file_size for member in archive.infolist())
            if needed > shutil.disk_usage(folder.parent).free:
                raise InputError(
                    f"{source} needs {needed / 1e9:.1f} GB, which {folder.parent} does not have free"
                )
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{source}: not a whole fgkg backup ({error})") from error
