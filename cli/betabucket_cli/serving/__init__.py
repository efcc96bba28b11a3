"""A server as a process: this one for `betabucket serve`, or a child of this one."""
