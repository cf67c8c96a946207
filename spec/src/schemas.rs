//! The JSON Schemas of the stored documents.

macro_rules! schemas {
    ($($kind:literal),+) => {
        /// Each document kind with the text of its schema.
        pub const ALL: &[(&str, &str)] =
            &[$(($kind, include_str!(concat!("../schemas/", $kind, ".schema.json")))),+];
    };
}

schemas!("catalog", "current", "root", "leaf", "manifest", "journal", "pending");
