"""Long work in a process of its own. The worker is the CLI; others only start, watch and cancel it."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from featureuse._base.errors import Cancelled, InputError
from featureuse._base.files import write_bytes
from featureuse._base.progress import Progress

START_SECONDS = 60  # how long a worker may take to import itself
REPORT_SECONDS = 0.25

State = Literal["starting", "running", "done", "cancelled", "failed"]
_workers: dict[Path, subprocess.Popen[bytes]] = {}


@dataclass(frozen=True)
class Status:
    state: State
    step: str = "Starting"
    done: int = 0
    total: int = 0
    seconds_left: float | None = None
    message: str = ""
    time: float = 0.0

    @property
    def active(self) -> bool:
        return self.state in ("starting", "running")


class Job:
    """The one job that a study's folder can have at a time."""

    def __init__(self, study_folder: Path) -> None:
        self.folder = study_folder / "jobs"
        self._status, self._cancel, self.log = (self.folder / name for name in ("status.json", "cancel", "worker.log"))

    def status(self) -> Status | None:
        status = self._read()
        if status is None or not status.active or self._locked():
            return status
        worker = _workers.get(self.folder)
        exited = worker is not None and worker.poll() is not None
        status = self._read() or status  # it may have finished since the first look
        if not status.active or (
            status.state == "starting" and not exited and time.time() < status.time + START_SECONDS
        ):
            return status
        return Status("failed", message="The work was interrupted. What it had finished is kept: start it again.")

    def start(self, *arguments: str) -> None:
        """Run `featureuse ARGUMENTS` detached, unless a job is under way."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "start.lock"):
            if (status := self.status()) and status.active:
                return
            self._cancel.unlink(missing_ok=True)
            self._write(Status("starting", time=time.time()))
            write_bytes(self.folder / "command.json", json.dumps(arguments).encode())
            (self.folder / "current").unlink(missing_ok=True)
            flags = getattr(subprocess, "CREATE_NO_WINDOW", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
            with self.log.open("wb") as log:
                # -P: a file in the current folder must never be imported in place of a library.
                _workers[self.folder] = subprocess.Popen(
                    [sys.executable, "-P", "-m", "featureuse", *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    creationflags=flags,
                )

    def start_again(self) -> None:
        """Of an example, which has no study to resume until it is prepared."""
        name = json.loads((self.folder / "command.json").read_bytes())[1]
        self.start("example", f"--out={self.folder.parent}", "--", name)

    @contextmanager
    def at(self, analysis: str) -> Iterator[None]:
        """Say which analysis the worker is at."""
        write_bytes(self.folder / "current", analysis.encode())
        try:
            yield
        finally:
            (self.folder / "current").unlink(missing_ok=True)

    @property
    def current(self) -> str:
        with suppress(OSError):
            return (self.folder / "current").read_text(encoding="utf-8")
        return ""

    def hold(self, analysis: str, key: str, reason: str) -> None:
        """Keep an analysis from running, until it is released or its inputs change."""
        write_bytes(self.folder / "held" / analysis, f"{key}\n{reason}".encode())

    def held(self, analysis: str, key: str) -> str | None:
        with suppress(OSError):
            saved, _, reason = (self.folder / "held" / analysis).read_text(encoding="utf-8").partition("\n")
            return reason if saved == key else None
        return None

    def release(self, analysis: str = "*") -> None:
        for file in (self.folder / "held").glob(analysis):
            file.unlink(missing_ok=True)

    def cancel(self) -> None:
        self._cancel.touch()

    def dismiss(self, only: State | None = None) -> None:
        """Forget how the last job ended."""
        if (status := self.status()) and not status.active and only in (None, status.state):
            self._status.unlink(missing_ok=True)

    @contextmanager
    def working(self, also: Progress) -> Iterator[Progress]:
        """Be the worker: hold the lock, publish progress, and stop when cancelled."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / "worker.lock")
        try:
            lock.acquire(timeout=2)
        except Timeout:
            raise InputError("This study is already being computed. Wait for that to finish, or cancel it.") from None
        try:
            if (status := self._read()) is None or status.state != "starting":
                self._cancel.unlink(missing_ok=True)
            self._write(Status("running"))
            yield self._reporter(also)
            self._write(Status("done"))
        except (Cancelled, KeyboardInterrupt):
            self._write(Status("cancelled"))
            raise
        except Exception as error:
            expected = isinstance(error, InputError | OSError)
            self._write(Status("failed", message=str(error) if expected else self.unexpected(error)))
            raise
        finally:
            lock.release()

    def unexpected(self, error: Exception) -> str:
        return f"This ran into a fault of FeatureUse ({type(error).__name__}). Details are in {self.log}."

    def _reporter(self, also: Progress) -> Progress:
        current, began, reported = "", 0.0, 0.0

        def report(step: str, done: int, total: int) -> None:
            nonlocal current, began, reported
            now = time.monotonic()
            if step != current:
                current, began, reported = step, now, -REPORT_SECONDS
            if now - reported < REPORT_SECONDS:
                return
            reported = now
            if self._cancel.exists():
                raise Cancelled
            left = (now - began) * (total - done) / done if done and now - began > 1 else None
            self._write(Status("running", step, done, total, left))
            also(step, done, total)

        return report

    def _locked(self) -> bool:
        try:
            with FileLock(self.folder / "worker.lock", timeout=0):
                return False
        except Timeout:
            return True

    def _read(self) -> Status | None:
        try:
            return Status(**json.loads(self._status.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def _write(self, status: Status) -> None:
        # Windows refuses to replace a file that is being read. A lost report must not stop the work.
        for _ in range(5):
            with suppress(OSError):
                return write_bytes(self._status, json.dumps(asdict(status)).encode())
            time.sleep(0.02)
