# Gives a lab an empty dpkg database, a source in /srv/repo, and the commands `offer`, `have` and `packages`.
set -eu
[ -d /run/lab ] || { echo "this runs only in a lab" >&2; exit 1; }
for folder in /etc/apt /var/lib/apt /var/lib/dpkg /var/cache/apt; do mount -t tmpfs -o mode=755 none $folder; done
rm -rf /etc/dpkg/dpkg.cfg.d/* /usr/sbin/policy-rc.d
mkdir -p /srv/repo /var/lib/apt/lists/partial /var/cache/apt/archives/partial /var/lib/dpkg/info /var/lib/dpkg/updates
(cd /etc/apt; mkdir apt.conf.d preferences.d sources.list.d trusted.gpg.d)
echo 1 >/var/lib/dpkg/info/format
: >/var/lib/dpkg/info/dpkg.list
: >/srv/repo/Packages
printf '%s\n' 'Package: dpkg' 'Status: install ok installed' 'Section: admin' 'Maintainer: none' \
  "Architecture: $(dpkg --print-architecture)" 'Version: 1.21' 'Description: none' >/var/lib/dpkg/status
echo 'deb [trusted=yes] file:/srv/repo ./' >/etc/apt/sources.list
echo 'APT::Sandbox::User "root";' >/etc/apt/apt.conf.d/lab

# offer NAME VERSION [FIELD...]: builds a package into the source, or into $REPO.
cat >/usr/local/bin/offer <<'END'
#!/bin/sh -e
name=$1 version=$2 tree=$(mktemp -d) file=$1_$2.deb
shift 2
chmod 755 $tree
mkdir -p $tree/DEBIAN $tree/etc ${REPO:=/srv/repo}
printf '%s\n' "Package: $name" "Version: $version" "Architecture: ${ARCH:-all}" 'Section: misc' \
  'Maintainer: none' 'Description: none' "$@" >$tree/DEBIAN/control
echo $version >$tree/etc/$name.conf
echo /etc/$name.conf >$tree/DEBIAN/conffiles
[ -z "$POSTINST" ] || { printf '#!/bin/sh\n%s\n' "$POSTINST" >$tree/DEBIAN/postinst; chmod 755 $tree/DEBIAN/postinst; }
cd $REPO
dpkg-deb -Znone --build $tree $file >/dev/null
printf '%s\nFilename: ./%s\nSize: %s\nSHA256: %.64s\n\n' "$(cat $tree/DEBIAN/control)" $file \
  $(stat -c %s $file) "$(sha256sum $file)" >>Packages
END
# have [PACKAGE...]: updates the lists, and installs.
cat >/usr/local/bin/have <<'END'
#!/bin/sh -e
apt-get -qq update
[ $# = 0 ] || apt-get -qq install "$@"
END
# packages: lists what dpkg has, and what came as a dependency.
cat >/usr/local/bin/packages <<'END'
#!/bin/sh -e
dpkg-query --show --showformat '${binary:Package} ${Version} ${db:Status-Status}\n' | grep -v '^dpkg ' || true
apt-mark showauto
END
chmod 755 /usr/local/bin/offer /usr/local/bin/have /usr/local/bin/packages
