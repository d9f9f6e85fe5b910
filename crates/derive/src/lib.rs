//! `#[derive(Tree)]`. Use it through the `tanjit` crate.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Field, Result, parse_macro_input, parse_quote};

/// Makes a struct a tree, so that transformed functions can take and return it.
///
/// Each field must be a tree itself, unless it is marked `#[tree(static)]`. Such a field is not
/// traced: it must be `Clone`, `Debug`, `Eq` and `Hash`, and `jit` traces again when it changes.
#[proc_macro_derive(Tree, attributes(tree))]
pub fn derive_tree(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

fn expand(mut input: DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &input.data else {
        return Err(Error::new_spanned(&input.ident, "`Tree` can be derived only for a struct"));
    };
    let extend = quote!(::tanjit::extend);
    let is_generic = input.generics.type_params().next().is_some();
    let (mut flatten, mut naming, mut unflatten) = (Vec::new(), Vec::new(), Vec::new());
    for (field, member) in data.fields.iter().zip(data.fields.members()) {
        let ty = &field.ty;
        let bound = if is_static(field)? {
            flatten.push(quote!(flat.push_static(::std::clone::Clone::clone(&self.#member));));
            unflatten.push(quote!(#member: parts.static_data::<#ty>()));
            parse_quote!(#ty: #extend::Key + ::std::clone::Clone)
        } else {
            flatten.push(quote!(#extend::Flatten::flatten_into(&self.#member, flat);));
            let name = quote!(#member).to_string().replace("r#", "");
            let path = quote!(&#extend::child_name(prefix, #name));
            naming.push(quote!(#extend::Flatten::name_leaves(&self.#member, #path, names);));
            unflatten.push(quote!(#member: <#ty as ::tanjit::Tree>::unflatten(parts)));
            parse_quote!(#ty: ::tanjit::Tree)
        };
        // A bound on the field of a recursive struct would be circular.
        if is_generic {
            input.generics.make_where_clause().predicates.push(bound);
        }
    }

    if is_generic {
        input.generics.make_where_clause().predicates.push(parse_quote!(Self: 'static));
    }

    let name = &input.ident;
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        impl #parameters #extend::Flatten for #name #arguments #bounds {
            type Tree = Self;

            fn flatten_into(&self, flat: &mut #extend::Flat) {
                #(#flatten)*
            }

            fn name_leaves(&self, prefix: &str, names: &mut ::std::vec::Vec<::std::string::String>) {
                #(#naming)*
            }
        }

        #[automatically_derived]
        impl #parameters ::tanjit::Tree for #name #arguments #bounds {
            fn unflatten(parts: &mut #extend::Parts<'_>) -> Self {
                Self { #(#unflatten),* }
            }
        }

        #[automatically_derived]
        impl #parameters #extend::Nest for #name #arguments #bounds {
            type Of<__Leaf: ::tanjit::Tree> = ::std::vec::Vec<__Leaf>;

            fn nest<__Leaf: ::tanjit::Tree>(&self, next: &mut dyn FnMut() -> __Leaf) -> Self::Of<__Leaf> {
                #extend::Flatten::flat(self).leaves.iter().map(|_| next()).collect()
            }
        }
    })
}

fn is_static(field: &Field) -> Result<bool> {
    let mut found = false;
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("tree")) {
        attribute.parse_nested_meta(|option| {
            found = option.path.is_ident("static");
            if found { Ok(()) } else { Err(option.error("expected `#[tree(static)]`")) }
        })?;
    }
    Ok(found)
}
