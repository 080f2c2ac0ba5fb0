"""The action does the work. ansible-doc reads run.yml only if this file is beside it."""
