- wexec.core.run: {module: copy, args: {src: note, dest: /srv/out/}}
- wexec.core.run: {module: copy, args: {src: tree/, dest: /srv/out/}}
- wexec.core.run: {module: copy, args: {src: sealed, dest: /srv/out/}}
- wexec.core.run: {module: copy, args: {src: /srv/out/note, dest: /srv/out/again, remote_src: "yes"}}
- wexec.core.run: {module: motd, args: {path: /srv/out/motd, text: "{{ vaulted }}"}}
  diff: false
- wexec.core.run: {module: fetch, args: {src: /srv/out/note, dest: fetched}}
