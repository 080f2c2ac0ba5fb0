//! `#[derive(Args)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::spanned::Spanned;
use syn::{Attribute, Data, DataEnum, DeriveInput, Error, Expr, Field, Fields, LitStr, Result};

use crate::json;

pub fn derive(input: &DeriveInput) -> Result<TokenStream> {
    if !input.generics.params.is_empty() {
        return Err(Error::new_spanned(
            &input.generics,
            "arguments cannot be generic",
        ));
    }
    let items = match &input.data {
        Data::Struct(data) if !matches!(data.fields, Fields::Unnamed(_)) => {
            object(input, &data.fields)?
        }
        Data::Enum(data) => choice(input, data)?,
        _ => {
            return Err(Error::new_spanned(
                &input.ident,
                "expected a struct with named fields, or an enum",
            ));
        }
    };
    Ok(quote! {
        const _: () = {
            use ::wexec_sdk::__private as __sdk;
            #items
        };
    })
}

fn each_option(
    attributes: &[Attribute],
    name: &str,
    mut visit: impl FnMut(ParseNestedMeta) -> Result<()>,
) -> Result<()> {
    for attribute in attributes {
        if attribute.path().is_ident(name) {
            attribute.parse_nested_meta(&mut visit)?;
        } else if attribute.path().is_ident("arg") || attribute.path().is_ident("args") {
            return Err(Error::new_spanned(
                attribute.path(),
                format!("write `#[{name}(...)]` here"),
            ));
        }
    }
    Ok(())
}

fn choice(input: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    each_option(&input.attrs, "args", |meta| {
        Err(meta.error("an enum takes no options"))
    })?;
    let mut names = Vec::new();
    for variant in &data.variants {
        if !variant.fields.is_empty() {
            return Err(Error::new_spanned(
                &variant.fields,
                "a choice cannot hold data",
            ));
        }
        let mut name = LitStr::new(
            &snake_case(&variant.ident.unraw().to_string()),
            variant.span(),
        );
        each_option(&variant.attrs, "arg", |meta| match &*json::key(&meta)? {
            "rename" => meta.value()?.parse().map(|given| name = given),
            _ => Err(meta.error("expected `rename`")),
        })?;
        names.push(name);
    }
    let ident = &input.ident;
    let variants = data.variants.iter().map(|variant| &variant.ident);
    Ok(quote! {
        impl ::wexec_sdk::Arg for #ident {
            const TYPE: __sdk::Type = __sdk::Type::Choice(&[#(__sdk::Json::Text(#names)),*]);

            fn from_value(name: &'static str, value: ::wexec_sdk::Value) -> ::wexec_sdk::Result<Self> {
                match value.as_str() {
                    #(::core::option::Option::Some(#names) => ::core::result::Result::Ok(Self::#variants),)*
                    _ => ::core::result::Result::Err(__sdk::misfit(name, "one of its choices")),
                }
            }
        }
    })
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.extend(letter.to_lowercase());
    }
    snake
}

#[derive(Default)]
struct Object {
    members: Vec<TokenStream>,
    initializers: Vec<TokenStream>,
    /// Names in options, each of which must be an argument.
    mentioned: Vec<LitStr>,
    /// Constants that fail the build at a default which is no choice.
    default_checks: Vec<TokenStream>,
}

fn object(input: &DeriveInput, fields: &Fields) -> Result<TokenStream> {
    let mut object = Object::default();
    fields.iter().try_for_each(|field| object.field(field))?;
    each_option(&input.attrs, "args", |meta| object.option(&meta))?;

    let Object {
        members,
        initializers,
        mentioned,
        default_checks,
    } = object;
    let ident = input.ident.to_token_stream();
    let doc = json::doc(&input.attrs);
    let assertions = mentioned
        .iter()
        .map(|name| json::assert_argument(&ident, &name.value(), name));
    Ok(quote! {
        impl ::wexec_sdk::Args for #ident {
            const OBJECT: &'static __sdk::Object = &__sdk::Object { doc: #doc, members: &[#(#members),*] };

            fn from_map(__map: &mut ::wexec_sdk::Map) -> ::wexec_sdk::Result<Self> {
                ::core::result::Result::Ok(Self { #(#initializers),* })
            }
        }

        impl ::wexec_sdk::Arg for #ident {
            const TYPE: __sdk::Type = __sdk::Type::Object(<Self as ::wexec_sdk::Args>::OBJECT);
            const REQUIRED: bool = <Self as ::wexec_sdk::Args>::OBJECT.needs_something();
            const DEFAULT: __sdk::Json =
                if <Self as ::wexec_sdk::Arg>::REQUIRED { __sdk::Json::Null } else { __sdk::Json::Map(&[]) };

            fn from_value(name: &'static str, value: ::wexec_sdk::Value) -> ::wexec_sdk::Result<Self> {
                __sdk::object(name, value)
            }
        }

        #(#assertions)*
        #(#default_checks)*
    })
}

impl Object {
    fn field(&mut self, field: &Field) -> Result<()> {
        let (Some(ident), ty) = (&field.ident, &field.ty) else {
            return Ok(());
        };
        let as_arg = quote_spanned!(ty.span()=> <#ty as ::wexec_sdk::Arg>);
        let mut name = ident.unraw().to_string();
        let mut keys = vec![("doc", json::text(&json::doc(&field.attrs)))];
        let (mut aliases, mut env) = (Vec::new(), Vec::new());
        let (mut default, mut required, mut flatten, mut options) = (None, false, false, 0);
        each_option(&field.attrs, "arg", |meta| {
            options += 1;
            match &*json::key(&meta)? {
                "alias" => aliases.extend(json::strings(&meta)?),
                "default" => {
                    let given: Expr = meta.value()?.parse()?;
                    let value = json::literal(&given)?;
                    let fits = quote!(#as_arg::TYPE.offers(&#value));
                    let message = "this default is not one of the argument's choices";
                    self.default_checks
                        .push(json::assert(&fits, message, given.span()));
                    default = Some(value);
                }
                "env" => env.extend(json::strings(&meta)?),
                "flatten" => flatten = true,
                "remote_if" => keys.push(("remote_if", self.name(&meta)?)),
                "rename" => name = meta.value()?.parse::<LitStr>()?.value(),
                "required" => required = true,
                "secret" => keys.push(("secret", quote!(__sdk::Json::Bool(true)))),
                _ => return Err(meta.error(
                    "expected alias, default, env, flatten, remote_if, rename, required or secret",
                )),
            }
            if flatten && options > 1 {
                return Err(meta.error("`flatten` goes with no other option"));
            }
            if required && default.is_some() {
                return Err(meta.error("a required argument cannot have a default"));
            }
            Ok(())
        })?;

        if flatten {
            let as_args = quote_spanned!(ty.span()=> <#ty as ::wexec_sdk::Args>);
            self.members
                .push(quote!(__sdk::Member::Flattened(#as_args::OBJECT)));
            self.initializers
                .push(quote!(#ident: #as_args::from_map(__map)?));
            return Ok(());
        }
        let (required, default) = match default {
            Some(default) => (quote!(false), default),
            None if required => (quote!(true), quote!(__sdk::Json::Null)),
            None => (quote!(#as_arg::REQUIRED), quote!(#as_arg::DEFAULT)),
        };
        keys.extend([
            ("required", quote!(__sdk::Json::Bool(#required))),
            ("default", default),
            ("aliases", json::texts(&aliases)),
            ("env", json::texts(&env)),
        ]);
        let keys = json::pairs(&keys);
        self.members.push(quote! {
            __sdk::Member::Field(__sdk::Field { name: #name, kind: #as_arg::TYPE, keys: #keys })
        });
        self.initializers
            .push(quote!(#ident: __sdk::take::<#ty>(__map, #name)?));
        Ok(())
    }

    fn option(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        let rule = match &*json::key(meta)? {
            "exclusive" => ("exclusive", self.names(meta)?),
            "together" => ("together", self.names(meta)?),
            "one_of" => ("one_of", self.names(meta)?),
            "required_if" => ("required_if", self.required_if(meta)?),
            "refused" => return meta.parse_nested_meta(|meta| self.refuse(&meta)),
            _ => {
                return Err(
                    meta.error("expected exclusive, together, one_of, required_if or refused")
                );
            }
        };
        let rule = json::map(&[rule]);
        self.members.push(quote!(__sdk::Member::Rule(#rule)));
        Ok(())
    }

    fn required_if(&mut self, meta: &ParseNestedMeta) -> Result<TokenStream> {
        let mut keys = Vec::new();
        meta.parse_nested_meta(|meta| {
            keys.push(match &*json::key(&meta)? {
                "name" => ("name", self.name(&meta)?),
                "equals" => ("equals", json::literal(&meta.value()?.parse()?)?),
                "needs" => ("needs", self.names(&meta)?),
                _ => return Err(meta.error("expected name, equals or needs")),
            });
            Ok(())
        })?;
        if !["name", "needs"]
            .iter()
            .all(|wanted| keys.iter().any(|(key, _)| key == wanted))
        {
            return Err(meta.error("`required_if` needs `name` and `needs`"));
        }
        Ok(json::map(&keys))
    }

    fn refuse(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        let name = json::text(&json::key(meta)?);
        let why = json::text(&meta.value()?.parse::<LitStr>()?.value());
        let refused = json::map(&[("name", name), ("why", why)]);
        self.members.push(quote!(__sdk::Member::Refused(#refused)));
        Ok(())
    }

    fn name(&mut self, meta: &ParseNestedMeta) -> Result<TokenStream> {
        let name: LitStr = meta.value()?.parse()?;
        let text = json::text(&name.value());
        self.mentioned.push(name);
        Ok(text)
    }

    fn names(&mut self, meta: &ParseNestedMeta) -> Result<TokenStream> {
        let names = json::strings(meta)?;
        let texts = json::texts(&names);
        self.mentioned.extend(names);
        Ok(texts)
    }
}
