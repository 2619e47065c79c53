"""Sets up `.venv` in the checkout with nothing but Python, then runs the demo or the tests.

python3 scripts/run.py demo [OPTIONS]
python3 scripts/run.py test [PYTEST ARGUMENTS]
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def install(requirement: str) -> None:
    """Does nothing if this was installed from the same pins before."""
    pins = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = VENV / f"installed-{hashlib.sha256(pins + requirement.encode()).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing Spanmill into {VENV}. This takes a minute or two, once.", flush=True)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "-c", "constraints.txt", "-e", requirement], cwd=ROOT, check=True)
    stamp.touch()


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before anything checks the version
        sys.exit("Spanmill needs Python 3.11 or later.")
    task, *arguments = sys.argv[1:] or [""]
    if task == "demo":
        install(".")
        command = ["spanmill", "demo"]
    elif task == "test":
        install(".[dev]")
        if not any(map(shutil.which, BROWSERS)):
            subprocess.run([PYTHON, "-m", "playwright", "install", "chromium"], check=True)
        # The tests start hundreds of processes, and each would compile the source again.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        # One more than the cores, since tests often wait for a server or a browser.
        workers = min((os.cpu_count() or 1) + 1, 4)
        command = ["pytest", f"--numprocesses={workers}", "--dist=loadfile"]
    else:
        sys.exit(__doc__)
    with subprocess.Popen([PYTHON, "-m", *command, *arguments], cwd=ROOT) as child:
        while True:
            try:
                return child.wait()
            except KeyboardInterrupt:
                continue  # The child has had it too, and is stopping cleanly.


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(f"Set-up failed (exit code {error.returncode}); see the output above.")
