DOCUMENTATION:
  module: run
  short_description: Run a wexec module
  version_added: 0.1.0
  author: The wexec contributors
  description:
    - Runs a WebAssembly module in wexec's sandbox on the target, which needs no Python.
    - wexec logs in by itself, with the task's connection, become and environment settings.
      The connection must be C(ssh) or C(local), and the become method C(sudo), C(su) or C(doas).
  requirements:
    - wexec on the controller's PATH
  options:
    module:
      description:
        - The name of a built-in module or of a C(.wasm) file in C(library/), the path of such a file,
          or C(oci://HOST/NAME:TAG).
        - One that is not built in may need approval with C(wexec trust).
      type: str
      required: true
    args:
      description:
        - The module's arguments, which C(wexec doc MODULE) lists.
        - A file on the controller is looked for as M(ansible.builtin.copy) looks for its source.
      type: dict
      default: {}
    limits:
      description: What the call may use, such as C(memory) or C(output).
      type: dict
      default: {}
  attributes:
    check_mode:
      description: Predicts changes and makes none.
      support: full
    diff_mode:
      description: Shows how files change.
      support: full
    async:
      description: Runs in the background.
      support: none
  notes:
    - Secrets are masked in the result. With C(no_log), the registered result keeps them.

EXAMPLES: |
  - name: Keep a line
    wexec.core.run:
      module: lineinfile
      args: {path: /etc/motd, line: Welcome}
    become: true

  - name: Run library/report.wasm
    wexec.core.run:
      module: report
      limits: {memory: 64M}
    register: report

RETURN:
  effects:
    description: What the sandbox saw the module write, run and request. The module's own keys stand beside it.
    returned: when the module ran
    type: list
    elements: dict
