//! From attribute syntax to the SDK's constant `Json`. The tokens expect `__sdk` to be in scope.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::meta::ParseNestedMeta;
use syn::parse::Parse;
use syn::{Attribute, Expr, ExprLit, ExprUnary, Lit, LitStr, Meta, Result, Token, UnOp};

pub type Pair = (&'static str, TokenStream);

pub fn text(text: &str) -> TokenStream {
    quote!(__sdk::Json::Text(#text))
}

pub fn texts(texts: &[LitStr]) -> TokenStream {
    quote!(__sdk::Json::List(&[#(__sdk::Json::Text(#texts)),*]))
}

pub fn pairs(pairs: &[Pair]) -> TokenStream {
    let pairs = pairs.iter().map(|(key, value)| quote!((#key, #value)));
    quote!(&[#(#pairs),*])
}

pub fn map(entries: &[Pair]) -> TokenStream {
    let entries = pairs(entries);
    quote!(__sdk::Json::Map(#entries))
}

pub fn literal(expr: &Expr) -> Result<TokenStream> {
    match expr {
        Expr::Lit(given) if let Lit::Str(value) = &given.lit => Ok(text(&value.value())),
        Expr::Lit(given) if let Lit::Bool(value) = &given.lit => {
            Ok(quote!(__sdk::Json::Bool(#value)))
        }
        Expr::Array(array) => {
            let items = array
                .elems
                .iter()
                .map(literal)
                .collect::<Result<Vec<_>>>()?;
            Ok(quote!(__sdk::Json::List(&[#(#items),*])))
        }
        Expr::Unary(ExprUnary {
            op: UnOp::Neg(_),
            expr,
            ..
        }) => number("-", expr),
        other => number("", other),
    }
}

fn number(sign: &str, expr: &Expr) -> Result<TokenStream> {
    let digits = match expr {
        Expr::Lit(given) if let Lit::Int(value) = &given.lit => {
            format!("{sign}{}", value.base10_digits())
        }
        Expr::Lit(given) if let Lit::Float(value) = &given.lit => {
            format!("{sign}{:?}", value.base10_parse::<f64>()?)
        }
        other => {
            return Err(syn::Error::new_spanned(
                other,
                "expected a literal, or a list of literals",
            ));
        }
    };
    Ok(quote!(__sdk::Json::Number(#digits)))
}

/// The value of `key = "one"` or `key = ["one", "two"]`.
pub fn strings(meta: &ParseNestedMeta) -> Result<Vec<LitStr>> {
    let input = meta.value()?;
    if input.peek(LitStr) {
        return Ok(vec![input.parse()?]);
    }
    let items;
    syn::bracketed!(items in input);
    let items = items.parse_terminated(<LitStr as Parse>::parse, Token![,])?;
    Ok(items.into_iter().collect())
}

pub fn key(meta: &ParseNestedMeta) -> Result<String> {
    Ok(syn::ext::IdentExt::unraw(meta.path.require_ident()?).to_string())
}

/// The doc comments among `attributes`.
pub fn doc(attributes: &[Attribute]) -> String {
    let lines = attributes
        .iter()
        .filter_map(|attribute| match &attribute.meta {
            Meta::NameValue(pair) if pair.path.is_ident("doc") => match &pair.value {
                Expr::Lit(ExprLit {
                    lit: Lit::Str(line),
                    ..
                }) => Some(line.value()),
                _ => None,
            },
            _ => None,
        });
    let lines = lines.map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned());
    lines.collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// Fails the build at `token` unless `dotted` is an argument of the type `args`.
pub fn assert_argument(args: &TokenStream, dotted: &str, token: &LitStr) -> TokenStream {
    let path = dotted.split('.');
    let found = quote!(<#args as ::wexec_sdk::Args>::OBJECT.has(&[#(#path),*]));
    assert(
        &found,
        &format!("`{dotted}` is not an argument"),
        token.span(),
    )
}

/// Fails the build at `place` unless the constant `holds` is true.
pub fn assert(holds: &TokenStream, message: &str, place: Span) -> TokenStream {
    quote_spanned!(place=> const _: () = ::core::assert!(#holds, "{}", #message);)
}
