# site.sh COUNT TRUST_STORE: names and certificates for the stand-ins. Run it only in a lab.
set -eu
test -d /run/lab
new() {
  name=$1
  shift
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$name" \
    -keyout "$name.key" -out "$name.pem" "$@"
}
names='subjectAltName=DNS:*.lab.test'
new vcenter-ca -addext keyUsage=keyCertSign
new vcenter -CA vcenter-ca.pem -CAkey vcenter-ca.key -addext basicConstraints=CA:FALSE -addext "$names"
new vcenter-own -addext "$names"
cat vcenter-ca.pem >>"$2"
seq "$1" | sed 's/.*/127.0.2.& vc&.lab.test/' >>/etc/hosts
