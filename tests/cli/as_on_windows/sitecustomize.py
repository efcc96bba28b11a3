"""Takes away what Windows lacks, in each Python that starts with this folder on its path."""

import os
import signal
import sys

for name in "fcntl", "grp", "pwd", "resource", "termios":
    sys.modules[name] = None

# SIGKILL stays, for the Unix half of multiprocessing.
for name in "SIGALRM", "SIGHUP", "SIGPIPE", "SIGQUIT", "SIGSTOP", "SIGUSR1", "setitimer":
    delattr(signal, name)

for name in "O_DIRECTORY", "fchmod", "fork", "getloadavg", "killpg", "nice", "register_at_fork":
    delattr(os, name)

_open = os.open


def _open_no_folder(path, flags, *more, **options):
    # On Linux, shutil.rmtree opens folders too. It alone passes `dir_fd`.
    if os.path.isdir(path) and "dir_fd" not in options:
        raise PermissionError(13, "Permission denied", path)
    return _open(path, flags, *more, **options)


os.open = _open_no_folder
