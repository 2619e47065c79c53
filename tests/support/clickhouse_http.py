"""As much of ClickHouse's HTTP interface as the driver uses, over this process's chDB.

It lets several processes share the real engine, and lets a test take the engine away.
"""

import base64
import re
import tempfile
import threading
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, urlsplit

import chdb
from clickhouse_connect.driver._backend.chdb_backend import CHDB_TRANSPORT_SETTINGS

from tests.support.stores import engine

PASSWORD = "s3cr@t/word"
_FIELD_BYTES = 128 * 2**10
_INSERT = re.compile(rb"(INSERT INTO .*?) FORMAT (\w+)\n", re.DOTALL)


class HttpFront(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.is_away = False
        self.loses_insert_replies = False
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def url(self, database, password=PASSWORD):
        return f"clickhouse://mill:{quote(password, '')}@127.0.0.1:{self.server_port}/{database}"

    def close(self):
        self.is_away = True
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.session, self.settings = chdb.connect(engine()[0]), {}
        try:
            super().handle()
        except ConnectionError:
            pass  # The client was killed.
        finally:
            self.session.close()

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.server.is_away:
            self.close_connection = True
            return
        expected = base64.b64encode(f"mill:{PASSWORD}".encode()).decode()
        try:
            if self.headers["authorization"] != f"Basic {expected}":
                raise ValueError("Code: 516. DB::Exception: mill: (AUTHENTICATION_FAILED)")
            reply = self._run(dict(parse_qsl(urlsplit(self.path).query, True)), body)
        except Exception as error:
            code = re.search(r"Code: (\d+)", str(error))[1]
            self._send(500, str(error).encode(), {"X-ClickHouse-Exception-Code": code})
            return
        if self.server.loses_insert_replies and re.match(rb"INSERT INTO \w+\.spans", body):
            self.close_connection = True
        else:
            self._send(200, reply, {})

    def log_message(self, *_):
        pass

    def _run(self, fields, body):
        if self.headers.get_content_type() == "multipart/form-data":
            head = f"content-type: {self.headers['content-type']}\r\n\r\n".encode()
            for part in BytesParser().parsebytes(head + body).get_payload():
                value = part.get_payload(decode=True)
                if len(value) > _FIELD_BYTES:
                    raise ValueError("Code: 1000. Field value too long (POCO_EXCEPTION)")
                fields[part.get_param("name", header="content-disposition")] = value.decode()
            body = fields.pop("query").encode()
        bound = {name[6:]: fields.pop(name) for name in list(fields) if name.startswith("param_")}
        for name, value in fields.items() - self.settings.items():
            if name not in CHDB_TRANSPORT_SETTINGS:
                self.session.query(f"SET {name} = '{value}'")
        self.settings = fields
        if insert := _INSERT.match(body):
            with tempfile.NamedTemporaryFile() as file:
                file.write(body[insert.end() :])
                file.flush()
                into, format_ = insert[1].decode(), insert[2].decode()
                self.session.query(f"{into} FROM INFILE '{file.name}' FORMAT {format_}")
            return b""
        return self.session.query(body.decode(), "TabSeparated", params=bound).bytes()

    def _send(self, status, body, headers):
        self.send_response(status)
        for name, value in {"content-length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
