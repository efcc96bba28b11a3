import io

from rich.console import Console

from betabucket_cli.demo import audience, screen
from tests.cli.jobs import finish, job, press_ctrl_c, wait_until


def test_piped_it_prints_plain_lines_and_leaves_nothing(tmp_path):
    with job("demo", "--seed", 1, TMPDIR=str(tmp_path)) as demo:
        printed, complaints = finish(demo)
    assert (demo.returncode, complaints) == (0, "")
    assert "4 of 4 segments found their best topic" in printed
    assert printed.isascii()
    assert "\x1b" not in printed
    assert not list(tmp_path.iterdir())


def test_ctrl_c_in_mid_show_leaves_nothing(tmp_path):
    terminal = {"FORCE_COLOR": "1", "TERM": "xterm"}
    with job("demo", "--seconds", 600, TMPDIR=str(tmp_path), **terminal) as demo:
        next(line for line in demo.stdout if "decisions" in line)
        press_ctrl_c(demo)
        _, complaints = finish(demo)
    assert demo.returncode == 130
    assert "Traceback" not in complaints
    assert not list(tmp_path.iterdir())


def test_sigterm_while_the_server_starts_leaves_nothing(tmp_path):
    with job("demo", TMPDIR=str(tmp_path)) as demo:
        wait_until(lambda: list(tmp_path.glob("*/*")))
        demo.terminate()
        finish(demo)
    assert demo.returncode == 130
    assert not list(tmp_path.iterdir())


def test_the_last_frame_fits_a_terminal_and_shows_each_winner(client, monkeypatch):
    terminal = Console(file=io.StringIO(), width=80)
    monkeypatch.setattr(screen, "out", terminal)
    *_, last = audience.play(client, seed=1)
    screen.animate([last], seconds=0)
    shown = terminal.file.getvalue()
    assert len(shown.splitlines()) < 24
    for segment, rates in audience.CLICK_RATES.items():
        assert f"{segment}  ✓ {audience.TOPICS[rates.index(max(rates))]}" in shown
    assert screen.figures(last)["lift"] > 0.7
