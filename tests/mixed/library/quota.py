"""Keeps a number in a file."""

import os
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule(
    {"path": {"type": "path", "required": True}, "limit": {"type": "int", "required": True}},
    supports_check_mode=True,
)
path = Path(module.params["path"])
before = path.read_text() if path.exists() else ""
after = f"{module.params['limit']} {os.environ['UNIT']}\n"
if before != after and not module.check_mode:
    draft = Path(module.tmpdir, "quota")
    draft.write_text(after)
    module.atomic_move(str(draft), str(path))
module.exit_json(
    changed=before != after,
    diff={"before": before, "after": after},
    ansible_facts={"quota": after.strip()},
    uid=os.getuid(),
)
