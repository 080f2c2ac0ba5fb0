# Makes the lab a machine that SysV scripts run, and that has none yet.
set -eu
rm -f /sbin/init /usr/bin/systemctl /etc/init.d/* /etc/rc?.d/*

# script-for NAME: an init script for a real daemon. It logs what it is told in /run/NAME.log.
cat >/usr/local/bin/script-for <<'MAKER'
#!/bin/sh
sed "s/NAME/$1/g" >"/etc/init.d/$1" <<'SCRIPT'
#!/bin/sh
### BEGIN INIT INFO
# Provides: NAME
# Required-Start:
# Required-Stop:
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
pid=/run/NAME.pid
start() { start-stop-daemon --start --background --make-pidfile --pidfile $pid --startas /bin/sleep -- 3600; }
stop() { start-stop-daemon --stop --retry 60 --remove-pidfile --pidfile $pid; }
[ "$1" = status ] || echo "$*" >>/run/NAME.log
case $1 in
  start | stop) $1 ;;
  restart) stop; start ;;
  status) start-stop-daemon --status --pidfile $pid && echo "NAME is running" ;;
esac
SCRIPT
chmod 755 "/etc/init.d/$1"
MAKER
chmod 755 /usr/local/bin/script-for
