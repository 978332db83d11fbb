//! Tables of formats, tools and clients, in which one line adds one more.

/// Declares a module for each name in the list, and a table of the item that each of them defines.
///
/// `cargo fmt` does not follow modules that a macro declares, so `.ci/format` names the files itself.
macro_rules! table_of_modules {
    ($(#[$about:meta])* $visibility:vis static $table:ident: [$type:ty] = $item:ident in [$($module:ident),* $(,)?];) => {
        $(pub mod $module;)*

        $(#[$about])*
        $visibility static $table: &[&$type] = &[$(&$module::$item),*];
    };
}

pub(crate) use table_of_modules;
