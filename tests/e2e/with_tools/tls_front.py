"""Puts TLS before a loopback port, and a proxy before that. Prints the two ports, and serves until stdin closes."""
import contextlib
import socket
import ssl
import sys
import threading


def start(work, *args):
    threading.Thread(target=work, args=args, daemon=True).start()


def copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)


def serve(greet, port):
    listener = socket.create_server(("127.0.0.1", 0))

    def accept():
        while True:
            with contextlib.suppress(OSError):
                near = greet(listener.accept()[0])
                far = socket.create_connection(("127.0.0.1", port))
                start(copy, near, far)
                start(copy, far, near)

    start(accept)
    return listener.getsockname()[1]


def tunnel(client):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (data := client.recv(4096)):
        head += data
    with open("proxied", "wb") as log:
        log.write(head)
    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    return client


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("cert.pem", "key.pem")
# With no tickets, nothing is written while the other thread reads.
context.num_tickets = 0
tls = serve(lambda client: context.wrap_socket(client, server_side=True), int(sys.argv[1]))
print(tls, serve(tunnel, tls), flush=True)
sys.stdin.read()
