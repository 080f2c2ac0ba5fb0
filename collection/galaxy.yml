namespace: wexec
name: core
version: 0.1.0
description: Run wexec's sandboxed WebAssembly modules from Ansible.
readme: README.md
authors: [The wexec contributors]
license: [MIT, Apache-2.0]
tags: [linux, tools]
