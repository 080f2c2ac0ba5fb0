//! The certificates and keys of ordinary servers. OpenSSL makes them, and is the server.

use std::net::TcpStream;

use serde_json::{Value, json};
use wexec_tests::{Call, Connection, Lab, Outcome, Running, lab, wait_until};

/// `make NAME CURVE COMMON_NAME ISSUER EXTENSIONS [OPTION...]`. With no extensions, OpenSSL before
/// 3.2 makes version 1. `old_root NAME` makes such a root with any.
const MAKE: &str = r#"
    make() {
        n=$1 issuer=$4
        openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:$2 -nodes -subj "/O=lab/CN=$3" -keyout $n.key -out $n.csr
        printf '%s\n' $5 > $n.ext; extensions=${5:+-extfile $n.ext}; shift 5
        signer="-CA $issuer.pem -CAkey $issuer.key"; [ $issuer != $n ] || signer="-key $n.key"
        openssl x509 -req -in $n.csr $signer $extensions -out $n.pem "$@"
    }
    old_root() {
        make $1 P-256 ca $1 ''
        openssl req -help 2>&1 | grep -q x509v1 || return 0
        openssl req -x509v1 -config /dev/null -key $1.key -subj /O=lab/CN=ca -out $1.pem
    }
    CA=basicConstraints=CA:TRUE NAMED=subjectAltName=DNS:localhost
"#;
const UNTRUSTED: &str = "no trusted authority signed it";
const MISNAMED: &str = "not valid for name";

struct Bench<'a> {
    lab: &'a Lab,
    agent: Connection,
    servers: Vec<Running>,
}

impl<'a> Bench<'a> {
    fn new(lab: &'a Lab, certificates: &str) -> Bench<'a> {
        lab.sh(&format!("{MAKE}{certificates}"));
        Bench {
            lab,
            agent: lab.connect("local"),
            servers: Vec::new(),
        }
    }

    /// Starts a server with the certificate that the first word names, and returns its URL.
    fn serve(&mut self, words: &str) -> String {
        let port = 4430 + self.servers.len() as u16;
        let (name, options) = words.split_once(' ').unwrap_or((words, ""));
        let line = format!(
            "s_server -quiet -www -accept 127.0.0.1:{port} -cert {name}.pem -key {name}.key {options}"
        );
        let server = self.lab.program("openssl").args(line.split_whitespace());
        self.servers.push(server.spawn());
        let connect = || TcpStream::connect(("127.0.0.1", port)).is_ok();
        wait_until("openssl listens", || self.lab.inside(connect));
        format!("https://localhost:{port}/")
    }

    fn get(&mut self, arguments: Value) -> Outcome {
        self.agent.call(Call::new("uri", arguments))
    }

    /// Each row has a server, the authority to trust, and what the task then says.
    #[track_caller]
    fn expect(&mut self, rows: &[(&str, &str, &str)]) {
        for (server, authority, words) in rows {
            let url = self.serve(server);
            let got = self.get(json!({"url": url, "ca_path": format!("{authority}.pem")}));
            assert!(got.msg().contains(words), "{server}, {authority}: {got:?}");
            got.assert_status(if *words == "OK" { "ok" } else { "failed" });
        }
    }
}

#[test]
fn version_1_and_a_common_name_are_taken_and_still_checked() {
    let lab = lab!();
    let certificates = r#"
        old_root ca; old_root twin; make middle P-256 middle ca $CA
        make own P-256 localhost own ''; make marked P-256 localhost marked $CA
        make plain P-256 localhost ca ''; make deep P-256 localhost middle ''
        make signer P-256 localhost ca $CA; make addressed P-256 localhost ca subjectAltName=IP:10.0.0.1
        make misnamed P-256 elsewhere ca ''; make listed P-256 localhost ca subjectAltName=DNS:elsewhere
        make mail P-256 localhost ca extendedKeyUsage=emailProtection
        make forged P-256 localhost misnamed ''
        make leaf P-256 leaf leaf basicConstraints=CA:FALSE; make below P-256 localhost leaf $NAMED
        make narrow P-256 narrow narrow "$CA nameConstraints=permitted;DNS:elsewhere"
        make outside P-256 localhost narrow ''; make numeric P-256 127.0.0.1 ca ''
        make pinned P-256 pinned pinned subjectAltName=DNS:pinned; make minted P-256 localhost pinned $NAMED
        make mute P-256 mute ca "$CA keyUsage=digitalSignature"; make unheard P-256 localhost mute $NAMED
        make usable P-256 usable usable keyUsage=keyCertSign; make used P-256 localhost usable $NAMED"#;
    let mut bench = Bench::new(&lab, certificates);
    bench.expect(&[
        ("own", "own", "OK"),
        ("marked", "marked", "OK"),
        ("plain", "plain", "OK"),
        ("plain", "ca", "OK"),
        ("plain -tls1_2", "ca", "OK"),
        ("deep -cert_chain middle.pem", "ca", "OK"),
        ("signer", "ca", "OK"),
        ("used", "usable", "OK"),
        ("addressed", "ca", MISNAMED),
        ("own", "ca", UNTRUSTED),
        ("deep", "ca", UNTRUSTED),
        ("own", "marked", "BadSignature"),
        ("plain", "twin", "BadSignature"),
        ("misnamed", "ca", MISNAMED),
        ("misnamed", "misnamed", MISNAMED),
        ("listed", "ca", MISNAMED),
        ("mail", "ca", "extended key usage"),
        ("forged -cert_chain misnamed.pem", "ca", UNTRUSTED),
        ("forged", "misnamed", UNTRUSTED),
        ("minted", "pinned", UNTRUSTED),
        ("unheard -cert_chain mute.pem", "ca", UNTRUSTED),
        ("unheard", "mute", UNTRUSTED),
        ("below", "leaf", UNTRUSTED),
        ("outside", "narrow", "NameConstraintViolation"),
    ]);
    let url = bench.serve("numeric").replace("localhost", "127.0.0.1");
    let by_address = bench.get(json!({"url": url, "ca_path": "ca.pem"}));
    by_address.assert_says(MISNAMED);

    let url = bench.serve("plain -Verify 1 -verify_return_error -CAfile ca.pem");
    let mut present = |key: &str| {
        bench.get(json!({"url": url, "ca_path": "ca.pem", "client_cert": "misnamed.pem", "client_key": key}))
    };
    present("misnamed.key").assert_status("ok");
    present("own.key").assert_says("the client's certificate cannot be used");
}

#[test]
fn what_has_expired_is_refused() {
    let lab = lab!();
    let certificates = r#"
        make ca P-256 ca ca $CA; make old P-256 localhost ca ''; make own P-256 localhost own ''
        make old-ca P-256 old-ca old-ca $CA; make orphan P-256 localhost old-ca $NAMED
        make odd-ca P-256 odd-ca odd-ca "$CA 1.2.3.4=critical,ASN1:NULL"; make waif P-256 localhost odd-ca $NAMED
        printf '%s\n' [ca] default_ca=d [d] database=index serial=serial new_certs_dir=. \
            default_md=sha256 policy=p preserve=yes [p] O=optional CN=supplied > ca.conf
        expire() {
            : > index; n=$1; shift
            openssl ca -batch -notext -config ca.conf -create_serial -in $n.csr -out $n.pem \
                -startdate 20010101000000Z -enddate 20020101000000Z "$@"
        }
        expire old -cert ca.pem -keyfile ca.key; expire own -selfsign -keyfile own.key
        expire old-ca -selfsign -keyfile old-ca.key -extfile old-ca.ext
        expire odd-ca -selfsign -keyfile odd-ca.key -extfile odd-ca.ext"#;
    Bench::new(&lab, certificates).expect(&[
        ("old", "ca", "expired"),
        ("old", "old", "expired"),
        ("own", "own", "expired"),
        ("orphan", "old-ca", "the authority is not valid now"),
        ("waif", "odd-ca", "the authority is not valid now"),
    ]);
}

#[test]
fn p_521_serves_for_every_key() {
    let lab = lab!();
    let certificates = r#"
        make ca P-521 ca ca $CA; make twin P-521 ca twin $CA
        make big P-521 localhost ca $NAMED -sha512; make small P-256 localhost ca $NAMED
        make middling P-384 localhost ca $NAMED -sha384; make client P-521 client ca ''
        openssl ec -in client.key -out sec1.key"#;
    let mut bench = Bench::new(&lab, certificates);
    bench.expect(&[
        ("big", "ca", "OK"),
        ("big -tls1_2", "ca", "OK"),
        ("big -tls1_2 -sigalgs ECDSA+SHA512", "ca", "OK"),
        ("small -groups P-521", "ca", "OK"),
        (
            "small -tls1_2 -serverpref -sigalgs ECDSA+SHA512:ECDSA+SHA256",
            "ca",
            "OK",
        ),
        ("middling", "ca", "OK"),
        ("big", "twin", "BadSignature"),
        (
            "small -tls1_2 -cipher ECDHE-ECDSA-AES128-SHA256",
            "ca",
            "CBC ciphers",
        ),
    ]);
    for version in ["-tls1_2", "-tls1_3"] {
        let url = bench.serve(&format!(
            "small {version} -Verify 1 -verify_return_error -CAfile ca.pem"
        ));
        for (key, status) in [
            ("client.key", "ok"),
            ("sec1.key", "ok"),
            ("big.key", "failed"),
        ] {
            let task = json!({"url": url, "ca_path": "ca.pem", "client_cert": "client.pem", "client_key": key});
            bench.get(task).assert_status(status);
        }
    }
}

#[test]
fn each_task_sees_the_trust_store_that_openssl_would() {
    let lab = lab!();
    let certificates = r#"
        make ca P-256 ca ca $CA; make other P-256 other other $CA
        make named P-256 localhost ca $NAMED; make plain P-256 localhost ca ''
        mkdir -p folder /etc/ansible /etc/ssl/certs; cp other.pem /etc/ssl/certs/ca-certificates.crt"#;
    let mut bench = Bench::new(&lab, certificates);
    let [named, plain] = ["named", "plain"].map(|name| bench.serve(name));
    let (file, folder) = (
        ("SSL_CERT_FILE", "file.pem"),
        ("SSL_CERT_DIR", "none:folder"),
    );
    let unset = ("UNRELATED", "");
    for (change, (name, value), url, words) in [
        ("cp ca.pem folder", folder, &named, UNTRUSTED),
        ("openssl rehash folder", folder, &named, "OK"),
        (":", folder, &plain, "OK"),
        (":", unset, &named, UNTRUSTED),
        ("cp ca.pem file.pem", file, &plain, "OK"),
        ("cp other.pem file.pem", file, &named, UNTRUSTED),
        ("cp ca.pem /etc/ansible", unset, &named, "OK"),
        ("rm /etc/ansible/ca.pem", unset, &named, UNTRUSTED),
        ("cp -L folder/*.0 /etc/ssl/certs", file, &named, "OK"),
        (":", unset, &plain, "only as the common name"),
        ("rm folder/*", folder, &named, UNTRUSTED),
        (
            "cat plain.pem >> /etc/ssl/certs/ca-certificates.crt",
            unset,
            &plain,
            "OK",
        ),
    ] {
        lab.sh(change);
        let got = bench
            .agent
            .call(Call::new("uri", json!({"url": url})).env(name, value));
        assert!(got.msg().contains(words), "after {change}: {got:?}");
    }
}
