//! Reading files as they were at a git revision, through links and into submodules, by running git.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::rc::Rc;

use crdgate_common::words::quoted;
use crdgate_rules::repository::joined;

use super::os_bytes::OsStrExt;
use super::tree::{self, Revision};
use super::{Error, release_tag};

/// As on Linux.
const MOST_LINKS: usize = 40;
/// The modes of such entries in a tree.
const LINK: &str = "120000";
const SUBMODULE: &str = "160000";
/// A git hook is run with these set, and they would lead a submodule's git to the outer repository.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"];

/// `REVISION:PATH`, as git itself writes it.
pub struct Address<'a> {
    revision: &'a str,
    /// It counts from the top of the repository, or from the working folder if it starts with `.` or `..`.
    path: &'a Path,
}

pub enum Node {
    File(Blob),
    Folder(Rc<Folder>),
    Absent,
    /// A link or `..` leads out of the repository, or links lead in a circle.
    OutOfReach,
}

pub struct Blob {
    repository: Rc<Repository>,
    id: String,
}

pub struct Folder {
    /// Leads to it from the working folder, through no link.
    pub path: PathBuf,
    repository: Rc<Repository>,
    parent: Option<Rc<Folder>>,
    /// The mode and the id of each name.
    entries: BTreeMap<OsString, (String, String)>,
}

/// A running `git cat-file --batch`. Names go in on standard input, where nothing is an option.
struct Repository(RefCell<(Child, BufReader<ChildStdout>)>);

impl<'a> Address<'a> {
    /// A path that exists is never an address.
    pub fn of(argument: &'a Path) -> Option<Self> {
        let (revision, path) = argument.to_str().filter(|_| !argument.exists())?.split_once(':')?;
        Some(Self { revision, path: Path::new(path) })
    }

    /// Where the path would be on disk.
    pub fn place(&self) -> PathBuf {
        let working_folder = tree::working_folder();
        match self.path.components().next() {
            Some(Component::CurDir | Component::ParentDir) => joined(&working_folder, self.path),
            _ => joined(tree::repository_top(&working_folder).unwrap_or(&working_folder), self.path),
        }
    }

    /// The revision, what the path names in it, and where that would be on disk.
    pub fn find(&self) -> Result<(Revision, Node, PathBuf), Error> {
        if [self.revision.as_bytes(), self.path.as_os_str().as_bytes()].concat().contains(&b'\n') {
            return Err("a git revision or path cannot hold a line break".into());
        }
        let place = Command::new("git").args(["rev-parse", "--show-cdup", "--show-prefix"]).output();
        let place = place.map_err(|error| format!("cannot run git: {error}"))?;
        if !place.status.success() {
            return Err(complaint(&place.stderr));
        }
        let mut lines = place.stdout.split(|byte| *byte == b'\n').map(|line| Path::new(OsStr::from_bytes(line)));
        let (top, working_folder) = (lines.next().unwrap_or(Path::new("")), lines.next().unwrap_or(Path::new("")));
        let repository = Repository::open(&mut Command::new("git"))?;
        let name = release_tag::resolve(self.revision)?;
        let unknown = || format!("git cannot find the revision {}; in a shallow clone, fetch it first", quoted(&name));
        let folder = Folder::read(&repository, &name, Path::new(".").join(top), None)?.ok_or_else(unknown)?;
        let path = match self.path.components().next() {
            Some(Component::CurDir | Component::ParentDir) => working_folder.join(self.path),
            _ => self.path.to_owned(),
        };
        let (node, top) = (folder.find(&path)?, joined(&tree::working_folder(), top));
        let place = joined(&top, path);
        Ok((Revision { name, top, folder }, node, place))
    }
}

impl Blob {
    /// Stops past `most` bytes.
    pub fn bytes(&self, most: u64) -> Result<Vec<u8>, Error> {
        let object = self.repository.object(&self.id, most)?;
        Ok(object.ok_or_else(|| format!("git lacks the object {}", self.id))?.1)
    }
}

impl Folder {
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &OsString> {
        self.entries.keys()
    }

    /// Whether following the name would leave this folder, through a link or into a submodule.
    pub fn leads_elsewhere(&self, name: &OsStr) -> bool {
        self.entries.get(name).is_some_and(|(mode, _)| [LINK, SUBMODULE].contains(&mode.as_str()))
    }

    /// The commit of a submodule that is not checked out, as is usual in CI.
    pub fn absent_submodule(&self, name: &OsStr) -> Option<&str> {
        let (mode, id) = self.entries.get(name)?;
        (mode == SUBMODULE && !self.path.join(name).join(".git").exists()).then_some(id)
    }

    pub fn find(self: &Rc<Self>, path: &Path) -> Result<Node, Error> {
        self.follow(path, &mut 0)
    }

    fn follow(self: &Rc<Self>, path: &Path, links: &mut usize) -> Result<Node, Error> {
        let mut node = Node::Folder(Rc::clone(self));
        for component in path.components() {
            node = match (node, component) {
                (Node::Folder(folder), Component::Normal(name)) => folder.child(name, links)?,
                (Node::Folder(folder), Component::CurDir) => Node::Folder(folder),
                (Node::Folder(folder), Component::ParentDir) => {
                    folder.parent.clone().map_or(Node::OutOfReach, Node::Folder)
                }
                (Node::Folder(_) | Node::OutOfReach, _) => Node::OutOfReach,
                (Node::File(_) | Node::Absent, _) => Node::Absent,
            };
        }
        Ok(node)
    }

    fn child(self: &Rc<Self>, name: &OsStr, links: &mut usize) -> Result<Node, Error> {
        let Some((mode, id)) = self.entries.get(name) else { return Ok(Node::Absent) };
        let (path, blob) = (self.path.join(name), Blob { repository: Rc::clone(&self.repository), id: id.clone() });
        let read = |repository| Self::read(repository, id, path.clone(), Some(Rc::clone(self)));
        match mode.trim_start_matches('0') {
            "40000" => Ok(Node::Folder(read(&self.repository)?.ok_or_else(|| format!("git lacks the tree {id}"))?)),
            SUBMODULE => {
                let mut git = Command::new("git");
                REPOSITORY_VARIABLES.iter().fold(git.arg("-C").arg(&path), Command::env_remove);
                let folder = read(&Repository::open(&mut git)?).ok().flatten();
                let help = "run `git submodule update --init`, and `git fetch` in it";
                Ok(Node::Folder(
                    folder.ok_or_else(|| format!("the submodule {} lacks its commit {id}; {help}", path.display()))?,
                ))
            }
            LINK if *links >= MOST_LINKS => Ok(Node::OutOfReach),
            LINK => {
                *links += 1;
                self.follow(Path::new(OsStr::from_bytes(&blob.bytes(u16::MAX.into())?)), links)
            }
            _ => Ok(Node::File(blob)),
        }
    }

    /// `None` if the repository has no such tree or commit.
    fn read(
        repository: &Rc<Repository>,
        name: &str,
        path: PathBuf,
        parent: Option<Rc<Self>>,
    ) -> Result<Option<Rc<Self>>, Error> {
        let Some((id, tree)) = repository.object(&format!("{name}^{{tree}}"), u32::MAX.into())? else {
            return Ok(None);
        };
        let entries = entries(&tree, id.len() / 2).ok_or_else(|| format!("git's tree {id} is damaged"))?;
        Ok(Some(Rc::new(Self { path, repository: Rc::clone(repository), parent, entries })))
    }
}

/// Each entry of a tree is its mode, a space, its name, a zero and its id.
fn entries(mut tree: &[u8], id_bytes: usize) -> Option<BTreeMap<OsString, (String, String)>> {
    let mut entries = BTreeMap::new();
    while !tree.is_empty() {
        let (mode, rest) = tree.split_at_checked(memchr::memchr(b' ', tree)?)?;
        let (name, rest) = rest.split_at_checked(memchr::memchr(0, rest)?)?;
        let (id, rest) = rest.get(1..)?.split_at_checked(id_bytes)?;
        let id = id.iter().map(|byte| format!("{byte:02x}")).collect();
        entries.insert(OsStr::from_bytes(name.get(1..)?).to_owned(), (mode.escape_ascii().to_string(), id));
        tree = rest;
    }
    Some(entries)
}

impl Repository {
    fn open(git: &mut Command) -> Result<Rc<Self>, Error> {
        git.args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = git.spawn().map_err(|error| format!("cannot run git: {error}"))?;
        let replies = BufReader::new(child.stdout.take().ok_or("cannot read from git")?);
        Ok(Rc::new(Self(RefCell::new((child, replies)))))
    }

    /// The id and the content of an object, if git knows it.
    fn object(&self, name: &str, most_bytes: u64) -> Result<Option<(String, Vec<u8>)>, Error> {
        let (child, replies) = &mut *self.0.borrow_mut();
        // Where git has stopped, its own complaint says more than the broken pipe.
        let _ = child.stdin.as_mut().map(|requests| writeln!(requests, "{name}"));
        let (mut header, mut content) = (String::new(), Vec::new());
        if replies.read_line(&mut header)? == 0 {
            child.stderr.as_mut().map(|errors| errors.read_to_end(&mut content)).transpose()?;
            return Err(complaint(&content));
        }
        let [id, _, size] = header.split_whitespace().collect::<Vec<_>>()[..] else { return Ok(None) };
        let Ok(size) = size.parse::<u64>() else { return Ok(None) };
        if size > most_bytes {
            return Err(format!("it is larger than the limit of {} MiB for one file", most_bytes >> 20).into());
        }
        // A line break ends it.
        content.resize(usize::try_from(size)? + 1, 0);
        replies.read_exact(&mut content)?;
        content.pop();
        Ok(Some((id.to_owned(), content)))
    }
}

impl Drop for Repository {
    fn drop(&mut self) {
        let (child, _) = self.0.get_mut();
        let _ = child.kill().and_then(|()| child.wait());
    }
}

/// What a git command prints in a folder, if it succeeds.
pub fn output(folder: &Path, arguments: &[&str]) -> Option<String> {
    let output =
        Command::new("git").arg("-C").arg(folder).args(["-c", "core.fsmonitor=false"]).args(arguments).output();
    String::from_utf8(output.ok().filter(|output| output.status.success())?.stdout).ok()
}

fn complaint(stderr: &[u8]) -> Error {
    format!("git says: {}", String::from_utf8_lossy(stderr).trim()).into()
}
