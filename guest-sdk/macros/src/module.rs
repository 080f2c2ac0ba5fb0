//! `#[module]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Error, FnArg, ItemFn, LitInt, LitStr, Result};

use crate::json;

const GRANTS: [&str; 10] = [
    "read",
    "write",
    "link",
    "run",
    "probe",
    "net",
    "redirect",
    "probe_request",
    "env",
    "set_env",
];

pub fn expand(options: TokenStream, function: &ItemFn) -> Result<TokenStream> {
    let (ident, inputs) = (&function.sig.ident, &function.sig.inputs);
    let (args, call) = match inputs.first() {
        None => (quote!(()), quote!(|()| #ident())),
        Some(FnArg::Typed(input)) if inputs.len() == 1 => {
            (input.ty.to_token_stream(), quote!(#ident))
        }
        Some(_) => {
            return Err(Error::new_spanned(
                inputs,
                "a module takes one struct of arguments, or nothing",
            ));
        }
    };

    let mut name = ident.unraw().to_string();
    let (mut keys, mut grants, mut assertions, mut seen) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let parser = syn::meta::parser(|meta| {
        let key = json::key(&meta)?;
        if seen.contains(&key) {
            return Err(meta.error(format!("`{key}` is given twice")));
        }
        if let Some(kind) = GRANTS.into_iter().find(|kind| *kind == key) {
            let templates = json::strings(&meta)?;
            for template in &templates {
                let names = arguments(template)?;
                assertions.extend(
                    names
                        .iter()
                        .map(|name| json::assert_argument(&args, name, template)),
                );
            }
            grants.push((kind, json::texts(&templates)));
        } else {
            match &*key {
                "name" => name = meta.value()?.parse::<LitStr>()?.value(),
                "example" => keys.push((
                    "example",
                    json::text(&meta.value()?.parse::<LitStr>()?.value()),
                )),
                "deadline" => {
                    let seconds = meta
                        .value()?
                        .parse::<LitInt>()?
                        .base10_parse::<u64>()?
                        .to_string();
                    keys.push(("deadline", quote!(__sdk::Json::Number(#seconds))));
                }
                "free_form" => {
                    let field: LitStr = meta.value()?.parse()?;
                    assertions.push(json::assert_argument(&args, &field.value(), &field));
                    keys.push(("free_form", json::text(&field.value())));
                }
                _ => {
                    let grants = GRANTS.join(", ");
                    return Err(meta.error(format!(
                        "expected {grants}, free_form, deadline, example or name"
                    )));
                }
            }
        }
        seen.push(key);
        Ok(())
    });
    parser.parse2(options)?;
    keys.extend([("name", json::text(&name)), ("grants", json::map(&grants))]);

    let keys = json::pairs(&keys);
    let doc = json::doc(&function.attrs);
    let call =
        quote_spanned!(function.sig.output.span()=> __sdk::run::<#args>(&__arguments, #call));
    let arguments = quote_spanned!(function.sig.output.span()=> __arguments);
    Ok(quote! {
        #[allow(dead_code)]
        const _: () = {
            use ::wexec_sdk::__private as __sdk;

            #(#assertions)*

            const __MANIFEST: __sdk::Manifest = __sdk::Manifest {
                doc: #doc,
                args: <#args as ::wexec_sdk::Args>::OBJECT,
                keys: #keys,
            };

            #[cfg_attr(target_arch = "wasm32", unsafe(link_section = "wexec-manifest"))]
            static __MANIFEST_JSON: [u8; __MANIFEST.size()] = __MANIFEST.json();

            struct __Module;

            impl __sdk::Guest for __Module {
                fn run(#arguments: ::std::string::String) -> ::std::string::String {
                    #call
                }
            }

            #[cfg(target_arch = "wasm32")]
            __sdk::export!(__Module with_types_in ::wexec_sdk::__private);
        };
    })
}

/// The names in braces.
fn arguments(template: &LitStr) -> Result<Vec<String>> {
    let text = template.value();
    let names = text
        .split('{')
        .skip(1)
        .map(|part| Some(part.split_once('}')?.0.to_owned()));
    names
        .collect::<Option<Vec<_>>>()
        .filter(|names| names.len() == text.matches('}').count())
        .ok_or_else(|| Error::new(template.span(), "the braces do not pair up"))
}
