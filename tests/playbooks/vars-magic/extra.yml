e: {f: yes}
