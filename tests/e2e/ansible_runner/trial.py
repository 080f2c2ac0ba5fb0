"""Runs the Python in `code`, as an Ansible module."""

from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"code": {}, "password": {"no_log": True}, "data": {"type": "dict"}})
exec(module.params["code"])  # noqa: S102
