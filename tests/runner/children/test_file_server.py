"""The launcher's socket serves its program's family, and gives nothing else away."""

import errno
import os
import socket
from contextlib import closing

import pytest

from rocproxy.capture.spool.folder import make_spool_folder
from rocproxy.runner.children.file_server import Access, FileServer


@pytest.fixture
def server(tmp_path):
    (tmp_path / "launch.json").touch()
    access = Access.new(
        str(make_spool_folder(tmp_path)), str(tmp_path / "launch"), [], os.geteuid()
    )
    with closing(FileServer(access)) as server:
        yield server


def ask(server, request):
    """Return the answer's text, and how many descriptors came with it."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client:
        client.connect(f"\0{server.access.address}")
        with theirs:
            socket.send_fds(client, [request.encode()], [theirs.fileno()])
        server.answer()
        text, descriptors, _, _ = socket.recv_fds(ours, 512, 1)
    for descriptor in descriptors:
        os.close(descriptor)
    return text.decode(), len(descriptors)


@pytest.mark.parametrize("order", ["open tally", "create 1-2.draft", "note 1-2.late.app.note"])
def test_only_a_request_with_the_password_is_served(server, tmp_path, order):
    before = sorted(tmp_path.rglob("*"))
    for wrong in ("", "0" * 32, server.access.password[:-1], server.access.address):
        assert ask(server, f"{wrong} {order}") == ("", 0)
    assert sorted(tmp_path.rglob("*")) == before
    assert ask(server, f"{server.access.password} {order}")[0] == f"{server.access.proof} 0"


@pytest.mark.parametrize(
    "order",
    ["open ../launch.json", "open program", "create ../1-2.draft", "remove tally", "lend x", ""],
)
def test_no_other_file_is_given_out(server, order):
    refusal = f"{server.access.proof} {errno.EINVAL}"
    assert ask(server, f"{server.access.password} {order}") == (refusal, 0)
