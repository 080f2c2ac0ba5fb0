//! The macros of `wexec-sdk`, which documents them. Depend on that crate instead.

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
