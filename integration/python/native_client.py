"""Drives hdfs-native, an HDFS client in Rust that shares no code with Howdah or Hadoop.

Usage: native_client.py URI put LOCAL_DIR DIR BLOCK_BYTES
       native_client.py URI get DIR LOCAL_DIR
       native_client.py URI ranges PATH          with a line `OFFSET LENGTH` for each range on standard input
"""

import sys
from pathlib import Path, PurePosixPath

from hdfs_native import Client, WriteOptions


def put(client: Client, local_dir: str, directory: str, block_bytes: str) -> None:
    for file in Path(local_dir).iterdir():
        with client.create(f"{directory}/{file.name}", WriteOptions(block_size=int(block_bytes))) as writer:
            writer.write(file.read_bytes())


def get(client: Client, directory: str, local_dir: str) -> None:
    Path(local_dir).mkdir()
    for status in client.list_status(directory):
        Path(local_dir, PurePosixPath(status.path).name).write_bytes(client.read(status.path).readall())


def ranges(client: Client, path: str) -> None:
    reader = client.read(path)
    for line in sys.stdin:
        offset, length = map(int, line.split())
        sys.stdout.buffer.write(reader.read_range(offset, length))


if __name__ == "__main__":
    match sys.argv[1:]:
        case [uri, "put", *arguments]:
            put(Client(uri), *arguments)
        case [uri, "get", *arguments]:
            get(Client(uri), *arguments)
        case [uri, "ranges", path]:
            ranges(Client(uri), path)
        case _:
            sys.exit(__doc__)
