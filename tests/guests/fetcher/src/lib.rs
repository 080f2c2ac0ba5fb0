use wexec_sdk::Outcome;
use wexec_sdk::http::Request;

/// Make a request, with a grant for one origin and none for redirects.
#[derive(wexec_sdk::Args)]
struct Args {
    /// What is granted.
    origin: String,
    /// What is requested.
    url: String,
    /// How.
    #[arg(default = "GET")]
    method: String,
}

#[wexec_sdk::module(net = ["{origin}"])]
fn fetcher(args: Args) -> wexec_sdk::Result<Outcome> {
    let response = Request::new(&args.method, &args.url).send()?;
    Ok(Outcome::unchanged()
        .with("status", response.status)
        .with("origin", args.origin))
}
