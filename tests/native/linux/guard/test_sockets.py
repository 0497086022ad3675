"""Unix sockets, and the connections that do not go through the proxy."""

import contextlib
import os
import socket
from pathlib import Path

import pytest

from sandbox_core.locations import make_private_folder
from sandbox_core.policy.model import NetworkRules
from sandbox_core.policy.types import Action, Entry
from tests.support.world import eventually

pytestmark = pytest.mark.native


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:

        def serve(address, kind=socket.SOCK_STREAM):
            family = socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX
            server = stack.enter_context(socket.socket(family, kind))
            server.bind(address if family == socket.AF_INET else str(address))
            if kind == socket.SOCK_STREAM:
                server.listen(1024)
            server.setblocking(False)
            return server

        yield serve


def was_reached(server):
    try:
        server.accept()[0].close() if server.type == socket.SOCK_STREAM else server.recv(100)
    except BlockingIOError:
        return False
    return True


def test_a_hosts_socket_in_the_project_is_closed_until_it_is_named(box, world, serve):
    server = serve(world.project / "host.sock")
    code = "os.symlink('host.sock', 'l'); attempt(socket.socket(socket.AF_UNIX).connect, 'l'); os.unlink('l')"
    assert box.python(code).words == ["EACCES"]
    assert not was_reached(server)
    named = NetworkRules(unix_sockets=(Entry(server.getsockname(), "test"),))
    assert box.python(code, network=named).words == ["ok"]
    assert was_reached(server)


def test_a_hosts_socket_cannot_be_moved_to_where_sockets_are_open(box, world, serve):
    (world.project / "run").mkdir()
    serve(world.project / "run" / "host.sock")
    command = box.python("""
        temp = os.environ['TMPDIR']
        attempt(os.link, 'run/host.sock', temp + '/s')
        attempt(os.rename, 'run/host.sock', temp + '/s')
        attempt(os.rename, 'run', temp + '/run')
        attempt(os.rename, 'run', 'still-closed')
    """)
    assert command.words == ["EACCES", "EACCES", "EACCES", "ok"]


def test_no_datagram_reaches_a_hosts_socket(box, world, serve):
    server = serve(world.project / "host.sock", socket.SOCK_DGRAM)
    command = box.python("""
        paired, _ = socket.socketpair(type=socket.SOCK_DGRAM)
        for sender in socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM), paired:
            attempt(sender.connect, 'host.sock')
            attempt(sender.sendto, b'x', 'host.sock')
            attempt(sender.sendmsg, [b'x'], [], 0, 'host.sock')
    """)
    assert command.words == ["EACCES"] * 6
    assert not was_reached(server)


def test_swapping_the_descriptor_does_not_get_a_datagram_out(box, world, serve):
    server = serve(world.project / "host.sock", socket.SOCK_DGRAM)
    command = box.python("""
        stream, datagram = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        shifty, errors = stream.dup(), set()
        def swap():
            while True:
                os.dup2(datagram.fileno(), shifty.fileno()); os.dup2(stream.fileno(), shifty.fileno())
        threading.Thread(target=swap, daemon=True).start()
        for n in range(100_000):
            try:
                shifty.sendmsg([b'x'], [], 0, 'host.sock')
            except OSError as error:
                errors.add(errno.errorcode[error.errno])
            if n > 500 and len(errors) > 1:
                break
        print(*sorted(errors))
    """)
    assert command.words == ["EACCES", "ENOTCONN"]
    assert not was_reached(server)


def test_the_sessions_socket_is_closed_whatever_the_policy(box, world, serve):
    make_private_folder(world.locations.runtime_root)
    make_private_folder(world.locations.session_dir)
    server = serve(world.locations.socket)
    command = box.python(
        f"""
        attempt(socket.socket(socket.AF_UNIX).connect, '{world.locations.socket}')
        attempt(os.link, '{world.locations.socket}', 'alias')
        attempt(os.rename, '{Path(world.locations.runtime_root).parent}', 'moved')
        """,
        allow_write=("/",),
        network=NetworkRules(all_unix_sockets=True),
    )
    assert command.words == ["EACCES"] * 3
    assert not was_reached(server)


def test_a_hosts_abstract_socket_is_closed(box, world, serve):
    server = serve(f"\0{world.root}")
    command = box.python(f"attempt(socket.socket(socket.AF_UNIX).connect, '\\0{world.root}')")
    assert command.words == ["ECONNREFUSED"]
    assert not was_reached(server)


@pytest.mark.parametrize("name", ["own.sock", "\\0{root}"])
def test_a_socket_of_one_command_serves_the_next(box, world, name):
    name = name.format(root=world.root)
    server = box.start_python(f"""
        server = socket.socket(socket.AF_UNIX); server.bind('{name}'); server.listen()
        print('ready', flush=True)
        server.accept()[0].send(b'hello')
    """)
    eventually(lambda: server.words)
    client = box.python(f"s = socket.socket(socket.AF_UNIX); s.connect('{name}'); print(s.recv(9).decode())")
    assert client.words == ["hello"]
    assert not any(request.action is Action.CONNECT for request, _ in client.gatekeeper.checked)


def test_a_name_that_the_host_takes_over_is_closed_again(box, world, serve):
    box.python("socket.socket(socket.AF_UNIX).bind('s')")
    os.unlink(world.project / "s")
    server = serve(world.project / "s")
    assert box.python("attempt(socket.socket(socket.AF_UNIX).connect, 's')").words == ["EACCES"]
    assert not was_reached(server)


def test_own_datagrams_descriptors_and_long_messages_pass(box):
    command = box.python("""
        import signal
        inbox = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM); inbox.bind('inbox')
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendmsg([b'one', b'two'], [], 0, 'inbox')
        print(inbox.recv(99).decode())

        near, far = socket.socketpair()
        data, got = os.urandom(3_000_000), []
        def drain():
            first, descriptors, _, _ = socket.recv_fds(far, 10, 2)
            got.extend([descriptors, first + far.recv(len(data) - 10, socket.MSG_WAITALL)])
        reader = threading.Thread(target=drain); reader.start()
        print(socket.send_fds(near, [data[:5], data[5:]], [1]) == len(data), flush=True)
        reader.join()
        os.write(got[0][0], b'%d %r\\n' % (len(got[0]), got[1] == data))

        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
        signal.signal(signal.SIGPIPE, signal.SIG_DFL); far.close()
        near.sendmsg([b'x'])
    """)
    assert command.words == ["onetwo", "True", "1", "True"]
    assert command.status == -13


def test_a_hosts_port_is_held_until_it_is_granted(box, serve):
    server = serve(("127.0.0.1", 0))
    port = server.getsockname()[1]
    command = box.start_python(f"print(socket.create_connection(('127.0.0.1', {port})).recv(9).decode())")
    assert command.question().target.endswith(f":{port}")
    assert not was_reached(server)
    command.gatekeeper.grant(box.policy(network=NetworkRules(allowed=(Entry(f"localhost:{port}", "test"),))))
    server.settimeout(30)
    with server.accept()[0] as connection:
        connection.sendall(b"hello")
    assert command.finish().words == ["hello"]


def test_a_refused_port_is_reached_in_no_other_way(box, serve):
    server = serve(("127.0.0.1", 0))
    port = server.getsockname()[1]
    command = box.python(f"""
        attempt(socket.socket().connect, ('127.0.0.1', {port}))
        attempt(socket.socket(socket.AF_INET6).connect, ('::ffff:127.0.0.1', {port}))
        attempt(socket.socket().sendto, b'x', socket.MSG_FASTOPEN, ('127.0.0.1', {port}))
    """)
    assert command.words == ["ECONNREFUSED", "ECONNREFUSED", "ENOTSUP"]
    assert not was_reached(server)


def test_no_udp_reaches_the_host(box, serve):
    server = serve(("127.0.0.1", 0), socket.SOCK_DGRAM)
    command = box.python(f"""
        sender = socket.socket(type=socket.SOCK_DGRAM)
        attempt(sender.sendto, b'x', {server.getsockname()})
        attempt(sender.sendmsg, [b'x'], [], 0, {server.getsockname()})
        attempt(lambda: sender.connect({server.getsockname()}) or sender.send(b'x'))
    """)
    assert len(command.words) == 3
    assert not was_reached(server)


def test_a_dev_server_is_reached_by_the_next_command_without_a_prompt(box):
    server = box.start_python("""
        server = socket.create_server(('', 0)); print(server.getsockname()[1], flush=True)
        server.accept()[0].send(b'hello')
    """)
    (port,) = eventually(lambda: server.words)
    client = box.python(f"print(socket.create_connection(('localhost', {port}), 30).recv(9).decode())")
    assert client.words == ["hello"]
    assert client.gatekeeper.asked == []


def test_interfaces_can_be_listed_but_not_changed(box):
    command = box.python("""
        import struct
        print('lo' in dict(socket.if_nameindex()).values())
        route = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)
        attempt(route.sendto, struct.pack('=IHHII', 32, 16, 1, 0, 0) + bytes(16), (0, 0))
    """)
    assert command.words == ["True", "EPERM"]
