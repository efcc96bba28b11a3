"""A TCP proxy between two ports of loopback, which fails as a network does."""

import socket
import threading
from contextlib import suppress

HOST = "127.0.0.1"


class Proxy:
    def __init__(self, port):
        self.lead_to(port)
        self._listener = socket.create_server((HOST, 0))
        self.address = f"{HOST}:{self._listener.getsockname()[1]}"
        self.refusing = False
        self._sockets = set()
        self._flowing = threading.Event()
        self._flowing.set()
        self._doom = None
        self._dooming = threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def lead_to(self, port):
        """As a name that is given a new address: open connections stay where they are."""
        self._target = HOST, int(port)

    def cut(self):
        """Close every connection now."""
        for each in self._sockets.copy():
            _hang_up(each)

    def cut_at(self, *, reply, containing=b"", delivering=0.0):
        """Close the connection of the next request, or of its reply, with a share of it delivered.

        Returns an event that is set once that has happened.
        """
        done = threading.Event()
        self._doom = reply, containing, delivering, done
        return done

    def freeze(self):
        """Take bytes and connections, and pass nothing on until `mend`."""
        self._flowing.clear()

    def refuse(self):
        self.refusing = True
        self.cut()

    def mend(self):
        self.refusing = False
        self._flowing.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._connect, args=[near], daemon=True).start()

    def _connect(self, near):
        with near, suppress(OSError), socket.create_connection(self._target) as far:
            self._sockets.add(near)
            if not self.refusing:
                for each in (near, far):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                last_request = [b""]
                back = threading.Thread(
                    target=self._pump, args=[far, near, last_request, True], daemon=True
                )
                back.start()
                self._pump(near, far, last_request, False)
                back.join()
        self._sockets.discard(near)

    def _pump(self, source, sink, last_request, is_reply):
        with suppress(OSError):
            while data := source.recv(2**16):
                self._flowing.wait()
                if not is_reply:
                    last_request[0] = data
                if doom := self._take_doom(is_reply, last_request[0]):
                    *_, delivering, done = doom
                    done.set()
                    sink.sendall(data[: int(len(data) * delivering)])
                    break
                sink.sendall(data)
        _hang_up(source)
        _hang_up(sink)

    def _take_doom(self, is_reply, request):
        with self._dooming:
            if (doom := self._doom) and doom[0] == is_reply and doom[1] in request:
                self._doom = None
                return doom
        return None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _hang_up(self._listener)
        self._listener.close()
        self.cut()
        self.mend()


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
