"""Everyday work through the two WebHDFS clients for Python. Arguments: host:port, a user, and names for files."""

import pathlib
import random
import sys
from collections.abc import Callable
from typing import Any

import fsspec
import hdfs

NAMES = sys.argv[3:]
DATA = random.Random(1).randbytes(9_000_000)


def failure(kind: type[Exception], action: Callable[[], object]) -> Any:
    try:
        action()
    except kind as error:
        return error
    raise AssertionError(f"expected {kind.__name__}")


def with_hdfs(address: str, user: str) -> None:
    client = hdfs.InsecureClient(f"http://{address}", user=user)
    client.write("data", (DATA[start : start + 70_001] for start in range(0, len(DATA), 70_001)))
    client.write("data", b"more", append=True)
    assert client.resolve("data") == f"/user/{user}/data"
    with client.read("data") as reader:
        assert reader.read() == DATA + b"more"
    with client.read("data", offset=1_000, length=5) as reader:
        assert reader.read() == DATA[1_000:1_005]
    assert client.content("data")["length"] == len(DATA) + 4
    assert client.checksum("data")["algorithm"].startswith("MD5-of-")
    assert failure(hdfs.HdfsError, lambda: client.write("data", DATA)).exception == "FileAlreadyExistsException"
    assert client.status("none", strict=False) is None

    client.set_permission("data", "600")
    client.set_times("data", modification_time=5_000)
    client.set_acl("data", "user:ada:r--", clear=False)
    assert client.status("data")["modificationTime"] == 5_000
    assert "user:ada:r--" in client.acl_status("data")["entries"]

    pathlib.Path("up").mkdir()
    for name in NAMES:
        pathlib.Path("up", name).write_text(name, encoding="utf-8")
    client.upload("/tree", "up", n_threads=4)
    client.rename("/tree", "/moved")
    assert sorted(client.list("/moved")) == sorted(NAMES)
    client.download("/moved", "down", n_threads=4)
    assert all(pathlib.Path("down", name).read_text(encoding="utf-8") == name for name in NAMES)
    assert client.delete("/moved", recursive=True, skip_trash=False)
    assert "moved" not in client.list("/")


def with_fsspec(address: str, user: str) -> None:
    host, port = address.rsplit(":", 1)
    files = fsspec.filesystem("webhdfs", host=host, port=int(port), user=user)
    assert files.home_directory() == f"/user/{user}"
    with files.open("/spec/data", "wb", block_size=2**20) as writer:
        for start in range(0, len(DATA), 500_000):
            writer.write(DATA[start : start + 500_000])
        writer.write(b"more")
    assert files.cat("/spec/data") == DATA + b"more"
    with files.open("/spec/data") as reader:
        reader.seek(-6, 2)
        assert reader.read() == DATA[-2:] + b"more"
    assert files.ukey("/spec/data")["length"] == 28

    for name in NAMES:
        files.pipe_file(f"/spec/names/{name}", name.encode())
        assert files.cat_file(f"/spec/names/{name}") == name.encode()
    assert sorted(files.find("/spec/names")) == sorted(f"/spec/names/{name}" for name in NAMES)
    files.mv("/spec/data", "/spec/a+b c")
    assert files.size("/spec/a+b c") == len(DATA) + 4
    failure(FileNotFoundError, lambda: files.info("/spec/data"))
    files.rm("/spec", recursive=True)
    assert not files.exists("/spec")


with_hdfs(*sys.argv[1:3])
with_fsspec(*sys.argv[1:3])
