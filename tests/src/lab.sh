# Process 1 of a lab. Arguments: folders that must stay visible at their paths.
# Prints "ready", then lives until its stdin closes.
set -eu
umask 022
lab=/run/lab

# Folders are parked below /dev/shm while the mounts that may hide them are made.
mount -t tmpfs -o mode=700 none /dev/shm
n=0
for kept; do
  n=$((n + 1))
  mkdir /dev/shm/$n
  mount --rbind "$kept" /dev/shm/$n
done
for folder in /run /home /srv /mnt /tmp; do mount -t tmpfs -o mode=755 none $folder; done
mkdir -p /run/sshd $lab/etc/upper $lab/etc/work $lab/usr/upper $lab/usr/work $lab/var/upper $lab/var/work
for name in etc usr var; do
  mount -t overlay -o lowerdir=/$name,upperdir=$lab/$name/upper,workdir=$lab/$name/work none /$name
done
n=0
for kept; do
  n=$((n + 1))
  mkdir -p "$kept"
  mount --move /dev/shm/$n "$kept"
  rmdir /dev/shm/$n
done
mount -o remount,bind,ro /
chmod 1777 /tmp /srv /dev/shm
mkdir -m 777 /srv/work
rm -rf /var/tmp/.wexec-* /var/cache/.wexec-*
[ -n "$KEEP_PYTHON" ] || rm -f /usr/bin/python* /usr/local/bin/python*

mkdir -p -m 700 /home/root /home/root/.ssh /home/root/.wexec /home/root/.wexec/compiled
[ -z "$COMPILED" ] || mount --bind "$COMPILED" /home/root/.wexec/compiled
ssh-keygen -q -t ed25519 -N '' -C '' -f $lab/host_key
ssh-keygen -q -t ed25519 -N '' -C '' -f /home/root/.ssh/id_ed25519
read -r host_key <$lab/host_key.pub
read -r user_key </home/root/.ssh/id_ed25519.pub
printf '%s\n' "$SSH_CONFIG" >/home/root/.ssh/config
: >/etc/ssh/ssh_config

sed -i -E '/^(root|deploy|asker|plain):/d' /etc/passwd /etc/shadow /etc/group
sed -i '1i root:x:0:0:root:/home/root:/bin/sh' /etc/passwd
echo 'root:*:::::::' >>/etc/shadow
echo 'root:x:0:' >>/etc/group
add_user() { # name, id, password hash
  echo "$1:x:$2:$2::/home/$1:/bin/sh" >>/etc/passwd
  echo "$1:$3:::::::" >>/etc/shadow
  echo "$1:x:$2:" >>/etc/group
  mkdir -p -m 700 /home/$1/.ssh
  echo "$user_key" >/home/$1/.ssh/authorized_keys
  chown $2:$2 /home/$1 /home/$1/.ssh /home/$1/.ssh/authorized_keys
}
add_user deploy 42001 '*'
add_user asker 42002 '$6$wexeclab$Oig60EECgSVkAjAZ7sJWOjVbckeoJzmlGQydAR3MrkowKXHscIltQLNVSeZBkBg/yI4F.tuXT7VAQax4n.vjq/'
add_user plain 42003 '*'
printf '%s ALL=(ALL:ALL) %sALL\n' deploy NOPASSWD: asker '' >/etc/sudoers.d/lab

ip link set lo up
echo lab >/proc/sys/kernel/hostname
rm -f /etc/hosts /etc/resolv.conf /etc/localtime
echo '127.0.0.1 localhost lab' >/etc/hosts
echo "localhost,127.0.0.1 $host_key" >/home/root/.ssh/known_hosts
n=0
while [ $((n += 1)) -le "$HOSTS" ]; do
  echo "127.0.1.$n web$n" >&3
  echo "web$n,127.0.1.$n $host_key" >&4
done 3>>/etc/hosts 4>>/home/root/.ssh/known_hosts

# For each keyword sshd takes the first value, and a Match block ends with its file.
printf '%s\n' "$SSHD_CONFIG" >$lab/sshd_config.test
cat >$lab/sshd_config <<CONFIG
Include $lab/sshd_config.test
Port 22
HostKey $lab/host_key
PidFile $lab/sshd.pid
UsePAM no
MaxStartups 1000
Subsystem sftp internal-sftp
CONFIG
env -i /usr/sbin/sshd -f $lab/sshd_config -E $lab/sshd.log </dev/null >&2 || { cat $lab/sshd.log >&2; exit 1; }
until [ -s $lab/sshd.pid ]; do sleep 0.002; done

echo ready
# While the shell waits for a child, it also reaps the lab's orphans.
cat >/dev/null
exit
