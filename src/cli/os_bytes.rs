//! File names as bytes, which is how git gives them.

#[cfg(unix)]
pub use std::os::unix::ffi::OsStrExt;

/// On Windows, git's names are UTF-8, and no file has a name that is not.
#[cfg(windows)]
pub trait OsStrExt {
    fn from_bytes(bytes: &[u8]) -> &Self;
    fn as_bytes(&self) -> &[u8];
}

#[cfg(windows)]
impl OsStrExt for std::ffi::OsStr {
    fn from_bytes(bytes: &[u8]) -> &Self {
        Self::new(str::from_utf8(bytes).unwrap_or("\u{fffd}"))
    }

    fn as_bytes(&self) -> &[u8] {
        self.as_encoded_bytes()
    }
}
