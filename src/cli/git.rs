//! Reading files as they were at a git revision, by running git.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use super::Error;
use crate::words::quoted;

/// `REVISION:PATH`, as git itself writes it.
pub struct Address<'a> {
    pub revision: &'a str,
    pub path: &'a str,
}

pub enum Object {
    File(Vec<u8>),
    /// The paths of all the files below it.
    Folder(Vec<String>),
    Absent,
}

/// The files of one revision.
pub struct Tree {
    id: String,
}

impl<'a> Address<'a> {
    /// A path that exists is never an address.
    pub fn of(argument: &'a Path) -> Option<Self> {
        let (revision, path) = argument.to_str().filter(|_| !argument.exists())?.split_once(':')?;
        Some(Self { revision, path })
    }
}

impl fmt::Display for Address<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.revision, self.path)
    }
}

impl Tree {
    pub fn at(revision: &str) -> Result<Self, Error> {
        // The name goes in on standard input, where nothing is an option.
        let found = git(&["cat-file", "--batch-check"], &format!("{revision}^{{tree}}"))?;
        match String::from_utf8_lossy(&found).split(' ').collect::<Vec<_>>()[..] {
            [id, "tree", size] if size.trim().parse::<u64>().is_ok() => Ok(Self { id: id.to_owned() }),
            _ => {
                Err(format!("git knows no revision {}; a shallow clone has to fetch it first", quoted(revision)).into())
            }
        }
    }

    /// `path` counts from the top of the repository, or from the working folder if it starts with `./` or `../`.
    pub fn read(&self, path: &str) -> Result<Object, Error> {
        let mut reply = git(&["cat-file", "--batch", "--follow-symlinks"], &format!("{}:{path}", self.id))?;
        let header_end = memchr::memchr(b'\n', &reply).map_or(0, |end| end + 1);
        let header = String::from_utf8(reply.drain(..header_end).collect())?;
        match header.split_whitespace().collect::<Vec<_>>()[..] {
            [.., "missing"] | ["dangling" | "notdir", _] => Ok(Object::Absent),
            [_, "blob", size] => {
                reply.truncate(size.parse()?);
                Ok(Object::File(reply))
            }
            [id, "tree", _] => {
                let names = git(&["ls-tree", "-r", "-z", "--name-only", "--full-tree", id], "")?;
                Ok(Object::Folder(String::from_utf8_lossy(&names).split_terminator('\0').map(Into::into).collect()))
            }
            _ => Err(format!("git cannot follow {} to a file in this repository", quoted(path)).into()),
        }
    }
}

/// What git prints, given one `line` of input.
fn git(arguments: &[&str], line: &str) -> Result<Vec<u8>, Error> {
    if line.contains(['\n', '\r']) {
        return Err("a git revision or path cannot hold a line break".into());
    }
    let run = || -> io::Result<_> {
        let mut child = Command::new("git")
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        // Where git stops before it reads, its own complaint says more than the broken pipe.
        let _ = child.stdin.take().map(|mut input| writeln!(input, "{line}"));
        child.wait_with_output()
    };
    let output = run().map_err(|error| format!("cannot run git: {error}"))?;
    if !output.status.success() {
        return Err(format!("git says: {}", String::from_utf8_lossy(&output.stderr).trim()).into());
    }
    Ok(output.stdout)
}
