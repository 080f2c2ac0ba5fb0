# Starts the cached agent, or receives it first. The controller sets $id, $mark, $flag, $home and $fresh.
#
# This is sent as one line in single quotes, through a login shell that may be csh or fish. So
# comments stand on lines of their own, every line ends as if the next followed on it, and there is
# no single quote, backslash or exclamation mark.

mine() { [ -h "$1" ] && return 1; [ -d "$1" ] && [ -O "$1" ]; };

start() {
  [ -z "$fresh" ] && mine "$1" || return;
  set -- "$1" "$1/$id"-*;
  # Machines of two architectures share this folder.
  [ $# -gt 2 ] && set -- "$1" "$1/$id-$(uname -m)";
  for a in "$2"/agent-*; do
    [ -O "$a" ] && [ -x "$a" ] && exec "$a" $flag $verb;
  done;
};

# Run in a subshell. Says why if folder $1 cannot hold the program $t.
prepare() {
  umask 077;
  for p in "$1" "${t%/*}"; do
    [ -e "$p" ] || mkdir "$p" || [ -d "$p" ] || exit;
    mine "$p" || { echo "$p is not a folder of this user"; exit 1; };
    chmod 700 "$p" || exit;
  done;
  : >"$t" && chmod 700 "$t" || exit;
  [ -x "$t" ] || { echo "its file system is mounted noexec"; exit 1; };
  rm "$t";
};

# Of logins that come together, one receives the agent and the others start that copy. The file
# $turn holds its process id. After 15 seconds each takes a copy of its own.
take_turn() {
  n=0;
  while [ $n -lt 300 ]; do
    start "$1";
    {
      (set -C; echo $$ >"$turn") && return;
      [ -d "${turn%/*}" ] || return;
      sleep 0.05 || { sleep 1; n=$((n + 19)); };
      n=$((n + 1));
      if [ -e "$turn" ]; then read -r p <"$turn" && kill -0 "$p" || [ $n -lt 3 ] || return; fi;
    } 2>/dev/null;
  done;
};

# What the target cannot store must still be read, or it would be taken for the next answer.
receive() {
  umask 077;
  head -c "$size" | { $unpack >"$t" && chmod 700 "$t"; s=$?; cat >/dev/null; exit $s; };
};

install() {
  # A lost link must not end the script before it has tidied up.
  trap : PIPE HUP;
  t=$1/$id-$m/new-$$;
  turn=${t%/*}/new-turn;
  if why=$(prepare "$1" 2>&1); then
    take_turn "$1";
    echo "$mark: send $(uname -s) $m $z";
    read -r unpack_with size digest || { rm -f "$turn"; exit 1; };
    unpack=cat;
    [ "$unpack_with" = gzip ] && unpack="gzip -dc";
    if why=$(receive 2>&1); then
      a=$("$t" $flag install "$digest" 2>&1 </dev/null) && exec "$a" $flag $verb;
      rm -f "$t" "$turn";
      echo "$mark: broken $m" $a;
      exit 1;
    fi;
  fi;
  mine "$1" && rm -f "$t" "$turn" 2>/dev/null;
  echo "$mark: skip $1:" $why;
};

install_at_home() {
  if [ -O "$HOME" ]; then install "$HOME/.wexec";
  else echo "$mark: skip the home folder $HOME: it is missing or belongs to another user"; fi;
};

verb=serve;
echo "$mark: shell";
[ -z "$home" ] || start "$HOME/.wexec";
u=$(id -u);
outside="/var/tmp /tmp /dev/shm";
# Plays remount and empty the temporary folders, so root keeps out of them.
[ "$u" = 0 ] && outside="/var/cache $outside";
for shared in $outside; do start "$shared/.wexec-$u"; done;

m=$(uname -m);
z=$(command -v gzip);
[ -z "$home" ] || install_at_home;
for shared in $outside; do install "$shared/.wexec-$u"; done;
# No other folder lets this user run a program. The agent leaves the home as soon as it has started.
[ -n "$home" ] || { verb=serve-elsewhere; install_at_home; };
echo "$mark: nowhere";
