//! The media type that a file's name suggests.

use wexec_sdk::files;

/// The types to use on a target without /etc/mime.types, in that file's form.
const COMMON: &str = "
application/javascript js mjs
application/json json
application/msword doc dot
application/pdf pdf
application/pkcs7-mime p7c
application/postscript ai eps ps
application/rtf rtf
application/vnd.ms-excel xls
application/vnd.ms-powerpoint pps ppt
application/wasm wasm
application/x-pkcs12 p12 pfx
application/x-sh sh
application/x-tar tar
application/xml wsdl xsl
application/zip zip
audio/mpeg mp3
audio/x-wav wav
image/bmp bmp
image/gif gif
image/jpeg jpe jpeg jpg
image/png png
image/svg+xml svg
image/tiff tif tiff
image/vnd.microsoft.icon ico
image/webp webp
message/rfc822 eml
text/css css
text/csv csv
text/html htm html
text/plain bat c h ksh pl txt
text/tab-separated-values tsv
text/x-python py
text/xml xml
video/mp4 mp4
video/mpeg mpeg mpg
video/quicktime mov
video/webm webm
";

/// Returns a file's media type. As in Python, that of a compressed file is the type of its content.
pub fn of(file_name: &str) -> String {
    let (_, extensions) = file_name
        .trim_start_matches('.')
        .split_once('.')
        .unwrap_or_default();
    let mut extensions = extensions.rsplit('.');
    let extension = match extensions.next().unwrap_or_default() {
        "gz" | "Z" | "bz2" | "xz" | "br" => extensions.next().unwrap_or_default(),
        "tgz" | "taz" | "tz" | "tbz2" | "txz" => "tar",
        "svgz" => "svg",
        other => other,
    };
    let listed = files::read_to_string("/etc/mime.types").unwrap_or_default();
    let found = COMMON.lines().chain(listed.lines()).rev().find_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        let kind = words.next()?;
        (words.any(|known| known.eq_ignore_ascii_case(extension))).then_some(kind)
    });
    found.unwrap_or("application/octet-stream").to_owned()
}
