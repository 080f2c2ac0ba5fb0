# Gives the lab a real systemd: its `systemctl` is that of a container, which has no Python.
set -eu
sh "$(dirname "$0")/boot.sh"
mkdir -p /run/systemd/system
rm -f /usr/bin/systemctl
printf '#!/bin/sh\nexec /usr/local/bin/box /bin/systemctl "$@"\n' >/usr/bin/systemctl

# unit NAME [LINE]: a service that logs what it is told in /NAME.log. LINE goes under [Install].
cat >/usr/local/bin/unit <<'SCRIPT'
#!/bin/sh
cat >"/srv/box/root/usr/lib/systemd/system/$1.service" <<UNIT
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -c 'echo start >>/$1.log'
ExecReload=/bin/sh -c 'echo reload >>/$1.log'
ExecStop=/bin/sh -c 'echo stop >>/$1.log'
[Install]
${2-WantedBy=multi-user.target}
UNIT
SCRIPT

# report NAME: its state, and all that it was told.
cat >/usr/local/bin/report <<'SCRIPT'
#!/bin/sh
systemctl is-enabled "$1"; systemctl is-active "$1"; cat "/srv/box/root/$1.log"
SCRIPT
chmod 755 /usr/bin/systemctl /usr/local/bin/unit /usr/local/bin/report
