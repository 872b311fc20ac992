"""Usage: servers.py threads|asyncio SECONDS

An HTTP server on loopback, and a process that keeps it busy.
"""
import asyncio
import http.client
import http.server
import json
import os
import socket
import sys
import threading
import time


def render_page():
    return json.dumps([{"id": number, "name": f"item {number}"} for number in range(200)]).encode()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        page = render_page()
        self.send_response(200)
        self.send_header("Content-Length", len(page))
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, *arguments):
        pass


def serve_with_threads(listener):
    server = http.server.ThreadingHTTPServer(listener.getsockname(), Handler, False)
    server.socket = listener
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.wait()


async def handle(reader, writer):
    while line := await reader.readline():
        if line == b"\r\n":
            page = render_page()
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(page), page))
            await writer.drain()
    writer.close()


async def serve_with_asyncio(listener):
    async with await asyncio.start_server(handle, sock=listener):
        await asyncio.to_thread(os.wait)


def ask(address, seconds):
    connection = http.client.HTTPConnection(*address)
    while time.process_time() < seconds:
        connection.request("GET", "/")
        assert len(json.load(connection.getresponse())) == 200


def main(kind, seconds):
    listener = socket.create_server(("127.0.0.1", 0))
    if not os.fork():
        clients = [threading.Thread(target=ask, args=(listener.getsockname(), seconds))
                   for _ in range(3)]
        for client in clients:
            client.start()
    elif kind == "threads":
        serve_with_threads(listener)
    else:
        asyncio.run(serve_with_asyncio(listener))


main(sys.argv[1], float(sys.argv[2]))
