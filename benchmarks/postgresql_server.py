"""A temporary PostgreSQL server that listens only on a private Unix socket. The tests use it too."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

USER = "rsr"
PASSWORD = "Zq7-tester-Xk9"


def find_server_directory():
    """Return the directory of the server programs, from the PATH or Debian's packages, or None."""
    debian_directories = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    initdb_path = shutil.which("initdb", path=os.pathsep.join([os.environ["PATH"], *debian_directories]))
    return initdb_path and Path(initdb_path).resolve().parent


def build_url(socket_directory, user_info=f"{USER}:{PASSWORD}", database="postgres"):
    """Return the URL of `database` at the socket in `socket_directory`. The port only names the socket file."""
    return f"postgresql://{user_info}@/{database}?host={quote(str(socket_directory))}&port=5432"


@contextmanager
def run_server():
    """Start a server, yield its socket directory, and stop it. For root, the server runs as `nobody`."""
    # A socket path is limited to about 100 bytes, and `nobody` cannot enter the temporary directories of pytest.
    with TemporaryDirectory(prefix="rsr-pg-") as directory:
        account = {}
        if os.geteuid() == 0:
            shutil.chown(directory, "nobody")
            account = {"user": "nobody", "group": 65534, "extra_groups": []}

        def run_program(name, *arguments):
            command = [find_server_directory() / name, "--pgdata", "data", *arguments]
            environment = {"PATH": os.environ["PATH"]}
            subprocess.run(command, cwd=directory, env=environment, check=True, stdout=subprocess.DEVNULL, **account)

        password_path = Path(directory, "password")
        password_path.write_text(PASSWORD)
        password_path.chmod(0o644)
        authentication = ("--username", USER, "--pwfile", password_path, "--auth", "scram-sha-256")
        run_program("initdb", *authentication, "--encoding", "UTF8", "--no-locale", "--no-sync")
        settings = f"-c listen_addresses='' -c unix_socket_directories='{directory}' -c port=5432 -c fsync=off"
        run_program("pg_ctl", "start", "--log", "server.log", "--options", settings)
        try:
            yield Path(directory)
        finally:
            run_program("pg_ctl", "stop", "--mode", "immediate")
