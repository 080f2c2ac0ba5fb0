use file_attributes::parse_mode;
use presence::State;
use wexec_sdk::files::{self, Attributes, Replace};
use wexec_sdk::{Outcome, Result, Value, bail};

const KEYRINGS: &str = "/etc/apt/keyrings";

/// Keep a source of apt's in a `.sources` file of its own. The package lists are not fetched.
#[derive(wexec_sdk::Args)]
#[args(required_if(name = "state", equals = "present", needs = ["uris", "suites"]))]
struct Args {
    /// The source's name, from which its files are named.
    name: String,
    /// Whether the source must be there. Its downloaded key goes with it.
    #[arg(default = "present")]
    state: State,
    /// Whether it offers built packages, their sources, or both.
    #[arg(default = ["deb"])]
    types: Vec<Kind>,
    /// Where the archive is.
    uris: Option<Vec<String>>,
    /// Releases, or a path that ends in `/`.
    suites: Option<Vec<String>>,
    /// Parts of the archive, such as `main`.
    components: Vec<String>,
    /// The key: a path on the target, a URL, a fingerprint or armored text.
    signed_by: Option<String>,
    /// Only these architectures.
    architectures: Vec<String>,
    /// Only these translations.
    languages: Vec<String>,
    /// Only these kinds of index.
    targets: Vec<String>,
    /// Whether apt uses the source.
    enabled: Option<bool>,
    /// Trust it whatever its signatures.
    trusted: Option<bool>,
    /// Accept it without a signature.
    allow_insecure: Option<bool>,
    /// Accept a weak signature.
    allow_weak: Option<bool>,
    /// Accept it if it stops being signed.
    allow_downgrade_to_insecure: Option<bool>,
    /// Fetch indexes by their digests.
    by_hash: Option<bool>,
    /// Fetch differences of indexes.
    pdiffs: Option<bool>,
    /// Refuse a release that is dated in the future.
    check_date: Option<bool>,
    /// Refuse a release that has expired.
    check_valid_until: Option<bool>,
    /// How many seconds in the future a release may be dated.
    date_max_future: Option<u32>,
    /// Where the InRelease file is, if not in its usual place.
    inrelease_path: Option<String>,
    /// The file's permissions.
    #[arg(default = "0644")]
    mode: Value,
}

#[derive(wexec_sdk::Args)]
enum Kind {
    Deb,
    #[arg(rename = "deb-src")]
    DebSrc,
}

#[wexec_sdk::module(
    write = ["/etc/apt/sources.list.d", "/etc/apt/keyrings"],
    net = ["{signed_by}"],
    redirect = ["*"],
    example = "- deb822_repository:\n    name: example\n    uris: https://packages.example.test/debian\n    suites: stable\n    components: main\n    signed_by: https://packages.example.test/key.asc"
)]
fn deb822_repository(args: Args) -> Result<Outcome> {
    let stem = stem_for(&args.name);
    if stem.is_empty() {
        bail!("`name` must have a letter or a digit, since it names the file");
    }
    let dest = format!("/etc/apt/sources.list.d/{stem}.sources");
    let key_path = |ending: &str| format!("{KEYRINGS}/{stem}.{ending}");
    let report = |changed, repo: Value, key: Option<String>| {
        let outcome = Outcome::new(changed).with("dest", &*dest);
        Ok(outcome.with("repo", repo).with("key_filename", key))
    };
    if args.state == State::Absent {
        let mut removed_key = None;
        for path in ["asc", "gpg"].map(key_path) {
            if files::exists(&path)? && files::remove(&path)? {
                removed_key = Some(path);
            }
        }
        return report(
            files::remove(&dest)? || removed_key.is_some(),
            Value::Null,
            removed_key,
        );
    }

    let mode = parse_mode(&args.mode)?.apply(0o644, false, files::umask());
    let signed_by = args.signed_by.as_deref().unwrap_or_default().trim();
    let mut key = None;
    if signed_by.starts_with("http://") || signed_by.starts_with("https://") {
        let content = pgp_keys::download(signed_by, true)?;
        let is_armored = content.windows(14).any(|part| part == b"-----BEGIN PGP");
        if !is_armored && !matches!(content.first(), Some(0x98..=0x9a | 0xc6)) {
            bail!("what the URL in `signed_by` gives is no OpenPGP key");
        }
        key = Some((key_path(if is_armored { "asc" } else { "gpg" }), content));
    }
    let text = args.paragraph(key.as_ref().map_or(signed_by, |(path, _)| path))?;

    let mut changed = false;
    if let Some((path, content)) = &key {
        let public = Attributes {
            mode: Some(0o755),
            ..Attributes::default()
        };
        changed |= files::create_dir_all(KEYRINGS, &public)?;
        changed |= Replace::new(path)
            .mode(0o644)
            .write(&content[..])?
            .changed();
    }
    changed |= Replace::new(&dest)
        .parents(true)
        .mode(mode)
        .write(&*text)?
        .changed();
    let local_key = || signed_by.starts_with('/').then(|| signed_by.to_owned());
    let key_filename = key.map(|(path, _)| path).or_else(local_key);
    report(changed, text.into(), key_filename)
}

fn stem_for(name: &str) -> String {
    let mut stem = String::new();
    let mut follows_gap = false;
    for letter in name.to_lowercase().chars() {
        let is_gap = letter == '_' || letter.is_whitespace();
        if is_gap && !follows_gap {
            stem.push('-');
        } else if letter == '-' || letter.is_ascii_alphanumeric() {
            stem.push(letter);
        }
        follows_gap = is_gap;
    }
    stem
}

impl Args {
    fn paragraph(&self, signed_by: &str) -> Result<String> {
        let switch =
            |on: Option<bool>| on.map_or("", |on| if on { "yes" } else { "no" }).to_owned();
        let words = |list: &Option<Vec<String>>| list.as_deref().unwrap_or_default().join(" ");
        let types = self.types.iter().map(|kind| match kind {
            Kind::Deb => "deb",
            Kind::DebSrc => "deb-src",
        });
        let fields = [
            (
                "Allow-Downgrade-To-Insecure",
                switch(self.allow_downgrade_to_insecure),
            ),
            ("Allow-Insecure", switch(self.allow_insecure)),
            ("Allow-Weak", switch(self.allow_weak)),
            ("Architectures", self.architectures.join(" ")),
            ("By-Hash", switch(self.by_hash)),
            ("Check-Date", switch(self.check_date)),
            ("Check-Valid-Until", switch(self.check_valid_until)),
            ("Components", self.components.join(" ")),
            (
                "Date-Max-Future",
                self.date_max_future
                    .map(|most| most.to_string())
                    .unwrap_or_default(),
            ),
            ("Enabled", switch(self.enabled)),
            (
                "Inrelease-Path",
                self.inrelease_path.clone().unwrap_or_default(),
            ),
            ("Languages", self.languages.join(" ")),
            ("X-Repolib-Name", self.name.clone()),
            ("Pdiffs", switch(self.pdiffs)),
            ("Signed-By", signed_by.to_owned()),
            ("Suites", words(&self.suites)),
            ("Targets", self.targets.join(" ")),
            ("Trusted", switch(self.trusted)),
            ("Types", types.collect::<Vec<_>>().join(" ")),
            ("URIs", words(&self.uris)),
        ];
        let mut text = String::new();
        for (field, value) in fields {
            match value.trim() {
                "" => {}
                line if !line.contains('\n') => text += &format!("{field}: {line}\n"),
                lines if field == "Signed-By" => {
                    text += "Signed-By:\n";
                    for line in lines.lines().map(str::trim) {
                        text.extend(["    ", if line.is_empty() { "." } else { line }, "\n"]);
                    }
                }
                _ => bail!("the value for {field} must be one line"),
            }
        }
        Ok(text)
    }
}
