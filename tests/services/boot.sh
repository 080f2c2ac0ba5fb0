# Boots the Debian root as the container `box`, with systemd as process 1. Run it in a lab.
# `box COMMAND...` then runs a command in it.
set -eu
base=$(realpath "$(dirname "$0")/../../target/debian-root")
[ -e "$base/made-by" ] || { echo "$base is missing; run \`cargo xtask test\`" >&2; exit 1; }

# systemd needs a cgroup. It gets a new one below the caller's, and sees no other.
# A cgroup cannot be removed from inside, so each boot removes those that have emptied.
mount -t tmpfs none /sys/fs/cgroup
mount -t cgroup2 none /sys/fs/cgroup
parent=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
exec 9<"$parent"
flock 9
for old in "$parent"/wexec-lab.*; do
  ! grep -qs 'populated 0' "$old/cgroup.events" || find "$old" -depth -type d -delete || true
done
echo $$ >"$(mktemp -d "$parent/wexec-lab.XXXXXX")/cgroup.procs"
exec 9<&-

mkdir -p /srv/box/root /srv/box/upper /srv/box/work /var/lib/lxc/box
mount -t overlay -o "lowerdir=$base,upperdir=/srv/box/upper,workdir=/srv/box/work" none /srv/box/root
cat >/var/lib/lxc/box/config <<CONFIG
lxc.uts.name = box
lxc.rootfs.path = dir:/srv/box/root
lxc.net.0.type = empty
lxc.cgroup.relative = 1
lxc.mount.auto = cgroup:rw:force proc:mixed sys:ro
lxc.cap.drop = mac_admin mac_override sys_time sys_module sys_rawio syslog wake_alarm
lxc.seccomp.profile = /usr/share/lxc/config/common.seccomp
lxc.pty.max = 16
CONFIG
# Timers and consoles would make one boot differ from another.
for unit in timers.target getty.target e2scrub_reap.service; do
  ln -s /dev/null /srv/box/root/etc/systemd/system/$unit
done
lxc-start --name box --logfile /srv/box/log </dev/null >/dev/null 2>&1 || { cat /srv/box/log >&2; exit 1; }
init=$(lxc-info --name box --pid --no-humanize)
printf '#!/bin/sh\nexec nsenter --target %s --mount --pid --uts --ipc --net --root --wd "$@"\n' "$init" >/usr/local/bin/box
chmod 755 /usr/local/bin/box
until box test -S /run/systemd/private; do kill -0 "$init"; sleep 0.05; done
until box systemctl is-active --quiet multi-user.target; do kill -0 "$init"; sleep 0.05; done
