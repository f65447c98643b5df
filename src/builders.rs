//! Builder methods for option structs, which callers cannot write as literals because they are
//! `#[non_exhaustive]`.

/// Gives an option struct one method for each listed field, named after the field.
///
/// `field: T` takes a `T`, `field: some T` takes a `T` for an `Option<T>`, and `into` before the
/// type accepts whatever converts to it, such as a `&str` for a `String`.
macro_rules! builders {
    ($options:ident { $($fields:tt)* }) => {
        impl $options {
            $crate::builders::builders!(@methods $($fields)*);
        }
    };
    (@methods) => {};
    (@methods $field:ident: some into $type:ty, $($rest:tt)*) => {
        $crate::builders::builders!(@method $field, value: impl Into<$type>, Some(value.into()));
        $crate::builders::builders!(@methods $($rest)*);
    };
    (@methods $field:ident: some $type:ty, $($rest:tt)*) => {
        $crate::builders::builders!(@method $field, value: $type, Some(value));
        $crate::builders::builders!(@methods $($rest)*);
    };
    (@methods $field:ident: $type:ty, $($rest:tt)*) => {
        $crate::builders::builders!(@method $field, value: $type, value);
        $crate::builders::builders!(@methods $($rest)*);
    };
    (@method $field:ident, $value:ident: $type:ty, $stored:expr) => {
        #[doc = concat!("Sets [`", stringify!($field), "`](#structfield.", stringify!($field), ").")]
        #[must_use]
        pub fn $field(mut self, $value: $type) -> Self {
            self.$field = $stored;
            self
        }
    };
}
pub(crate) use builders;
