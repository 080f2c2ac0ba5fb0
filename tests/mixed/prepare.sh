# Gives a lab a PostgreSQL of its own, and the files that site.yml starts from.
programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
install -d -o postgres /run/postgresql /srv/postgresql
mkdir /srv/app
printf '%s\n' 'auth required pam_unix.so nullok' 'account required pam_unix.so' >/etc/pam.d/app
cd /
as_postgres() { sudo -u postgres "$@" </dev/null >/dev/null; }
as_postgres "$programs/initdb" --no-sync --auth peer --encoding UTF8 --locale C /srv/postgresql
as_postgres "$programs/pg_ctl" start --pgdata /srv/postgresql --log /srv/postgresql/log \
  --timeout 180 --options "-F -c listen_addresses="
as_postgres "$programs/createdb" old
