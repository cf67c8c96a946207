//! One line of `strace -f -y -xx`, in which every string and path is hexadecimal.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// A system call that succeeded.
pub(crate) struct Line<'a> {
    pub call: &'a str,
    /// Their text. No string holds a comma, since it would be written `\x2c`.
    arguments: &'a str,
    pub result: &'a str,
}

/// An open file, such as `3<\x2f\x61>`.
pub(crate) struct Descriptor {
    pub number: Option<u32>,
    pub path: PathBuf,
    /// It no longer has that name, or never had.
    pub is_nameless: bool,
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (call, rest) = text.split_once('(')?;
        let (arguments, result) = rest.rsplit_once(" = ")?;
        let arguments = arguments.trim_end().strip_suffix(')')?;
        Some(Self { call: call.rsplit(' ').next()?, arguments, result })
    }

    pub fn argument(&self, at: usize) -> &'a str {
        self.arguments.split(", ").nth(at).unwrap_or_default()
    }

    /// An argument counted from the last, which is 0.
    pub fn counted_back(&self, at: usize) -> &'a str {
        self.arguments.rsplit(", ").nth(at).unwrap_or_default()
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.arguments.contains(flag)
    }

    /// The bytes of all its strings, in order.
    pub fn bytes(&self) -> Vec<u8> {
        self.arguments.split('"').skip(1).step_by(2).flat_map(unhex).collect()
    }
}

impl Descriptor {
    pub fn parse(text: &str) -> Option<Self> {
        let (number, rest) = text.split_once('<')?;
        let (path, after) = rest.split_once('>')?;
        let (number, is_nameless) = (number.parse().ok(), after.starts_with("(deleted)"));
        Some(Self { number, path: path_of(path), is_nameless })
    }
}

pub(crate) fn path_of(text: &str) -> PathBuf {
    OsString::from_vec(unhex(text.trim_matches('"')).collect()).into()
}

fn unhex(text: &str) -> impl Iterator<Item = u8> {
    let digit = |byte: u8| if byte <= b'9' { byte & 15 } else { (byte & 7) + 9 };
    let escapes = text.as_bytes().as_chunks::<4>().0.iter();
    escapes.map(move |&[_, _, high, low]| digit(high) << 4 | digit(low))
}
