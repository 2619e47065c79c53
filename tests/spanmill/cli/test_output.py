"""Tables and errors on a terminal."""

from spanmill.cli.output import print_table, underlined
from tests.support.otlp import request, span


def test_a_narrow_terminal_cuts_no_number(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    print_table(["Id", "Note", "Spans"], [("0123456789abcdef", "a few words to wrap here", 14101)])
    printed = capsys.readouterr().out
    assert "0123456789abcdef" in printed and "14101" in printed


def test_users_text_is_neither_markup_nor_a_terminal_command(capsys):
    print_table(["Name"], [["[bold]a[/] :smile: \x1b[2J\u202e"]])
    assert r"[bold]a[/] :smile: \x1b[2J\u202e" in capsys.readouterr().out


def test_carets_allow_for_wide_characters():
    error = {"message": "Unknown.", "text": "'猫' in nme", "start": 7, "end": 10, "hint": "name?"}
    assert underlined(error).splitlines()[1:] == ["  '猫' in nme", "          ^^^", "name?"]


def test_a_pipe_with_a_legacy_encoding_gets_its_table(server, project):
    server.send(request(project, root := span("café"), span("猫", parent=root)))
    for command in (["query", "-p", project, "--format", "table"], ["trace", root.trace_id.hex()]):
        ended = server.cli(*command, env={"PYTHONIOENCODING": "cp1252"}, encoding="cp1252")
        assert (ended.returncode, "café" in ended.stdout) == (0, True), ended.stderr
        assert r"\u732b" in ended.stdout
