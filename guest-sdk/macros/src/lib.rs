//! The macros of `wexec-sdk`, which documents them. Depend on that crate instead.

#![forbid(unsafe_code)]

mod args;
mod json;
mod module;

use proc_macro::TokenStream;
use syn::parse_macro_input;

#[proc_macro_derive(Args, attributes(arg, args))]
pub fn derive_args(input: TokenStream) -> TokenStream {
    let expanded = args::derive(&parse_macro_input!(input));
    expanded
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

#[proc_macro_attribute]
pub fn module(options: TokenStream, function: TokenStream) -> TokenStream {
    let function = parse_macro_input!(function as syn::ItemFn);
    let entry = module::expand(options.into(), &function);
    let entry = entry.unwrap_or_else(syn::Error::into_compile_error);
    quote::quote!(#function #entry).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lists each wrong input above the message that it gets.
    fn diagnostics(
        inputs: &[&str],
        expand: impl Fn(&str) -> syn::Result<proc_macro2::TokenStream>,
    ) -> String {
        let diagnose = |input: &&str| match expand(input) {
            Ok(_) => panic!("`{input}` is accepted"),
            Err(error) => format!("{input}\n    {error}\n"),
        };
        inputs.iter().map(diagnose).collect()
    }

    #[test]
    fn wrong_arguments() {
        let inputs = [
            "struct Args<T> { a: T }",
            "struct Args(String);",
            "struct Args { #[args(secret)] a: String }",
            "struct Args { #[arg(hidden)] a: String }",
            "struct Args { #[arg(flatten, secret)] a: Inner }",
            "struct Args { #[arg(required, default = 1)] a: i64 }",
            "struct Args { #[arg(default = one())] a: i64 }",
            "#[args(either = [\"a\"])] struct Args { a: String }",
            "#[args(required_if(name = \"a\"))] struct Args { a: String }",
            "#[args(required_if(when = \"a\"))] struct Args { a: String }",
            "#[args(one_of = [\"a\"])] enum State { Present }",
            "enum State { Present(String) }",
            "enum State { #[arg(secret)] Present }",
        ];
        let derive = |input: &str| args::derive(&syn::parse_str(input)?);
        insta::assert_snapshot!(diagnostics(&inputs, derive));
    }

    #[test]
    fn wrong_modules() {
        let inputs = [
            "#[module()] fn motd(a: A, b: B) {}",
            "#[module(read = [\"/a\"], read = [\"/b\"])] fn motd() {}",
            "#[module(execute = [\"ls\"])] fn motd() {}",
            "#[module(write = [\"{path\"])] fn motd(args: Args) {}",
            "#[module(deadline = \"long\")] fn motd() {}",
        ];
        let expand = |input: &str| {
            let function: syn::ItemFn = syn::parse_str(input)?;
            let options = function.attrs[0].meta.require_list()?.tokens.clone();
            module::expand(options, &function)
        };
        insta::assert_snapshot!(diagnostics(&inputs, expand));
    }
}
