"""Starting the server: settings, the data folder, ports, and what goes wrong with them."""

import socket
import sqlite3
from contextlib import closing

import psutil
import pytest

from collector.errors import InvalidInputError
from spanmill.server.data_folder import FORMAT, DataFolder
from spanmill.server.services import open_services
from spanmill.server.settings import Settings, load_settings
from tests.support.server import spanmill

FREE_PORTS = ("--port", 0, "--grpc-port", 0, "--otlp-http-port", 0)


def refusal(*arguments):
    ended = spanmill("serve", *FREE_PORTS, *arguments, timeout=60)
    assert ended.returncode in (2, 3)
    [line] = ended.stderr.splitlines()
    return line


def test_every_listener_is_on_loopback(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    addresses = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
    assert [address.removeprefix("::ffff:") for address in addresses] == ["127.0.0.1"] * 3


def test_the_banner_says_where_to_point_an_app(server):
    assert f"OTEL_EXPORTER_OTLP_ENDPOINT={server.otlp_url}\n" in server.banner
    assert server.http.get("/healthz").status_code == 200


def test_the_data_folder_is_private(server):
    for path in (server.data_dir, *server.data_dir.iterdir()):
        assert path.stat().st_mode & 0o077 == 0, path


def test_a_folder_in_use_is_refused(server):
    assert "Another Spanmill is using" in refusal("--data-dir", server.data_dir)


@pytest.mark.parametrize("flag", ["--port", "--grpc-port"])
def test_a_port_in_use_is_refused(tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        line = refusal("--data-dir", tmp_path, flag, port)
    assert f"Port {port} is in use" in line and f"another {flag}." in line


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    (tmp_path / "format").write_text(str(FORMAT + 1))
    assert "Upgrade Spanmill" in refusal("--data-dir", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} <= {"format", "lock"}


def test_a_lost_format_file_is_named(tmp_path):
    (tmp_path / "curation.sqlite").touch()
    with pytest.raises(InvalidInputError, match="format is missing"):
        DataFolder(tmp_path)


def test_somebody_elses_folder_is_refused(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InvalidInputError, match="holds other files"):
        DataFolder(tmp_path)


def run_sql(folder, script):
    with closing(sqlite3.connect(folder / "curation.sqlite")) as db, db:
        return db.execute(script).fetchall()


def test_migrations_run_in_order_and_a_failed_one_changes_nothing(tmp_path):
    def crash(folder):
        raise OSError("power cut")

    DataFolder(tmp_path, 1).close()
    run_sql(tmp_path, "CREATE TABLE notes AS SELECT 'kept' AS text")
    steps = {
        n: lambda folder, n=n: run_sql(folder, f"UPDATE notes SET text = text || {n}")
        for n in (1, 2)
    }

    with pytest.raises(OSError, match="power cut"):
        DataFolder(tmp_path, 3, steps | {2: crash})
    assert run_sql(tmp_path, "SELECT * FROM notes") == [("kept",)]
    assert (tmp_path / "format").read_text() == "1\n"

    for _ in range(2):
        DataFolder(tmp_path, 3, steps).close()
        assert run_sql(tmp_path, "SELECT * FROM notes") == [("kept12",)]
    assert (tmp_path / "format").read_text() == "3\n"
    assert not any(path.is_dir() for path in tmp_path.iterdir())


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    config = tmp_path / "spanmill.toml"
    config.write_text("port = 1\ngrpc_port = 1\notlp_http_port = 1\n[limits]\nrequest_mib = 1")
    for name in ("PORT", "GRPC_PORT", "LIMITS__WAITING_MIB"):
        monkeypatch.setenv(f"SPANMILL_{name}", "2")
    settings = load_settings(config, port=3, grpc_port=None)
    assert (settings.port, settings.grpc_port, settings.otlp_http_port) == (3, 2, 1)
    assert (settings.limits.request_mib, settings.limits.waiting_mib) == (1, 2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("prot = 1", "prot: there is no such setting"),
        ("limits.request_mib = 0", "limits.request_mib: .* greater than 0"),
        ("port = ", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, words):
    (config := tmp_path / "spanmill.toml").write_text(text)
    with pytest.raises(InvalidInputError, match=words):
        load_settings(config)


@pytest.mark.parametrize("name", ["spans.duckdb", "curation.sqlite"])
def test_a_missing_file_stops_the_start_until_its_loss_is_accepted(tmp_path, name):
    DataFolder(tmp_path).close()  # A first start that was cut short has lost nothing.
    with open_services(Settings(data_dir=tmp_path)):
        pass
    (tmp_path / name).unlink()
    assert f"{name} is missing" in refusal("--data-dir", tmp_path)
    assert not (tmp_path / name).exists()
    for recreate in (True, False):
        with open_services(Settings(data_dir=tmp_path, recreate_missing=recreate)):
            pass
