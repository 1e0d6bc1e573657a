"""An export that is killed, or fails, at each file operation in turn."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import ctgen
from ctgen.codegen.bundle.export_directory import write_export
from ctgen.codegen.bundle.manifest import MANIFEST, STAGING, compute_digest, read_manifest
from tests.support import generate_model

USER_FILES = {"app/main.c": b'#include "net.h"\n', "notes.txt": b"mine"}
EDIT = b"/* edited by the user */\n"
FILE_OPERATIONS = ("os.rename", "os.mkdir", "os.rmdir", "os.remove", "open")


def read_tree(directory):
    """File contents by relative path, with None for a directory."""
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() if path.is_file() else None
        for path in directory.rglob("*")
    }


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """An export with user files and one edited source file, reduced to a few files for speed."""
    directory = ctgen.export(generate_model(), tmp_path_factory.mktemp("original")).directory
    for name in ("bench", "board"):
        shutil.rmtree(directory / name)
    for pattern in ("*_*.txt", "report.html", "library.json", "zephyr/[Km]*", "net_self_test.c"):
        for path in directory.glob(pattern):
            path.unlink()
    for name, content in USER_FILES.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_bytes(content)
    with (directory / "net_weights.c").open("ab") as stream:
        stream.write(EDIT)
    return directory


def derive_export(original, name):
    """The files and manifest of another export, in which every file differs and the file list too."""
    manifest = read_manifest(original)
    files = {
        path.replace("net", name, 1): content.replace(EDIT, b"").replace(b'"net', f'"{name}'.encode()) + b"\n"
        for path, content in read_tree(original).items()
        if path in manifest.files and not path.startswith("zephyr") and "tuned" not in path
    } | {"tflite/added.tflite": b"new"}
    digests = {path: compute_digest(content) for path, content in files.items()}
    return files, replace(manifest, name=name, files=digests)


def run_with_fault(operation_index, fault, directory, files, manifest):
    """Calls `fault` before that file operation, in a child process. Returns the child's exit status."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    counter, status = itertools.count(), 99

    def on_event(event, _arguments):
        if event in FILE_OPERATIONS and next(counter) == operation_index:
            fault()

    try:
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        sys.addaudithook(on_event)
        write_export(directory, files, manifest)
        status = 0 if next(counter) <= operation_index else 3
    except ctgen.InputError, KeyboardInterrupt:
        status = 2
    finally:
        os._exit(status)


def iterate_faults(original, has_previous, directory, fault, name):
    """Yields the exit status for a fault at each operation, with `directory` in the resulting state."""
    export = derive_export(original, name)
    for operation_index in itertools.count():
        shutil.rmtree(directory, ignore_errors=True)
        if has_previous:
            shutil.copytree(original, directory)
        if (status := run_with_fault(operation_index, fault, directory, *export)) == 0:
            assert operation_index > 20
            return
        yield status


pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs os.fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


@pytest.mark.parametrize(
    ("name", "has_previous", "signal_name"),
    [("net", True, "SIGKILL"), ("other", True, "SIGHUP"), ("net", False, "SIGKILL")],
)
def test_a_killed_export_is_complete_or_does_not_compile(original, tmp_path, name, has_previous, signal_name):
    directory, (new, manifest) = tmp_path / "out", derive_export(original, name)
    old = {path: data for path, data in read_tree(original).items() if path in read_manifest(original).files}
    expected = new | {MANIFEST: manifest.encode()}
    if has_previous:
        expected |= USER_FILES | {"net_weights.c.edited": old["net_weights.c"]}
    expected |= {str(Path(path).parent): None for path in expected if "/" in path}
    signal_number, incomplete_count = signal.Signals[signal_name], 0
    faults = iterate_faults(
        original, has_previous, directory, lambda: os.kill(os.getpid(), signal_number), name
    )
    for status in faults:
        assert status == -signal_number
        tree = read_tree(directory)
        generated = {path: data for path, data in tree.items() if path in old or path in new}
        assert generated.items() <= old.items() or generated.items() <= new.items()
        assert not [path for path in tree if path.startswith(STAGING) and path.endswith((".c", ".h"))]
        if generated and generated not in (old, new):
            incomplete_count += 1
            # No header for a caller, and any set of sources contains one that needs the header.
            assert not {"net.h", f"{name}.h"} & set(tree)
            assert {"net.c", f"{name}.c"} & set(tree)
            for command in (ctgen.verify, ctgen.profile):
                with pytest.raises(ctgen.CheckFailed, match="interrupted"):
                    command(directory)
        write_export(directory, new, manifest)
        assert read_tree(directory) == expected
    assert incomplete_count > 5


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("has_previous", [True, False])
def test_a_failed_export_is_rolled_back(original, tmp_path, error, has_previous):
    def raise_error():
        raise error

    directory, (new, _) = tmp_path / "out", derive_export(original, "net")
    for status in iterate_faults(original, has_previous, directory, raise_error, "net"):
        assert status in (2, 3)
        tree = read_tree(directory)
        # A fault while the staging directory is being deleted leaves the new export complete.
        if not new.items() <= tree.items():
            assert status == 2 and directory.exists() == has_previous
            assert tree == (read_tree(original) if has_previous else {})


def test_an_export_without_its_header_does_not_compile(original, tool, tmp_path):
    directory = shutil.copytree(original, tmp_path / "out")
    command = [tool("gcc"), "-fsyntax-only", directory / "net.c"]
    assert subprocess.run(command).returncode == 0
    (directory / "net.h").unlink()
    assert "net.h" in subprocess.run(command, capture_output=True, text=True).stderr
