"""The process in which Ansible's plugins run, on the user's own ansible-core.

`server` imports Ansible once, and forks a worker for each socket that wexec sends. A worker serves
one request at a time, and asks wexec for whatever else it needs. host/play/src/plugins is the other
end.
"""
