//! The files of one commit. Paths and links are followed inside it, and never lead out.

use std::collections::{BTreeMap, HashMap};

use gix::ObjectId;
use gix::objs::tree::EntryKind;
use gix::objs::{CommitRefIter, Kind, TagRefIter, TreeRefIter};

use super::describe;
use super::pack::{HASH, Pack};
use crate::error::{Error, Result};
use crate::limits;

const MAX_LINKS: usize = 40;

#[derive(Clone, Copy)]
pub struct Node {
    pub kind: EntryKind,
    pub id: ObjectId,
}

pub struct Commit {
    pack: Pack,
    root: ObjectId,
    folders: HashMap<ObjectId, BTreeMap<String, Node>>,
}

impl Commit {
    /// `id` is a commit or a tag.
    pub fn new(pack: Pack, mut id: ObjectId) -> Result<Self> {
        let root = loop {
            id = match pack.read(&id)? {
                (Kind::Tag, bytes) => TagRefIter::from_bytes(&bytes, HASH).target_id(),
                (Kind::Commit, bytes) => CommitRefIter::from_bytes(&bytes, HASH).tree_id(),
                (Kind::Tree, _) => break id,
                (Kind::Blob, _) => {
                    return Err(Error::usage(format!("{id} is a file, not a commit")));
                }
            }
            .map_err(describe)?;
        };
        let (mut folders, mut pending) = (HashMap::new(), vec![root]);
        while let Some(id) = pending.pop() {
            limits::check()?;
            if folders.contains_key(&id) {
                continue;
            }
            let mut children = BTreeMap::new();
            for entry in TreeRefIter::from_bytes(&pack.read(&id)?.1, HASH) {
                let entry = entry.map_err(describe)?;
                let node = Node { kind: entry.mode.kind(), id: entry.oid.to_owned() };
                if node.kind == EntryKind::Tree {
                    pending.push(node.id);
                }
                children.insert(entry.filename.to_string(), node);
            }
            folders.insert(id, children);
        }
        Ok(Self { pack, root, folders })
    }

    pub fn content(&self, node: Node) -> Result<Vec<u8>> {
        Ok(self.pack.read(&node.id)?.1)
    }

    /// Sorted by name.
    pub fn children(&self, folder: Node) -> impl DoubleEndedIterator<Item = (&String, &Node)> {
        self.folders.get(&folder.id).into_iter().flatten()
    }

    /// The file or folder at a path from the root, and its path without links or dots.
    pub fn find(&self, path: &str) -> Result<(String, Node)> {
        let root = Node { kind: EntryKind::Tree, id: self.root };
        let mut pending: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
        let (mut trail, mut links) = (Vec::<(String, Node)>::new(), 0);
        let current = |trail: &[(String, Node)]| trail.last().map_or(root, |step| step.1);
        while let Some(name) = pending.pop() {
            if name == ".." {
                trail.pop().ok_or_else(|| Error::usage("the path leads out of the repository"))?;
            } else if !name.is_empty() && name != "." {
                let child = self.folders.get(&current(&trail).id).and_then(|all| all.get(&name));
                let &node = child
                    .ok_or_else(|| Error::usage("no such file or folder in the repository"))?;
                match node.kind {
                    EntryKind::Commit => {
                        return Err(Error::usage(format!(
                            "`{name}` is a submodule, which is not fetched; run its repository by \
                             its own URL, and leave it out here with --exclude"
                        )));
                    }
                    EntryKind::Link => {
                        let target = String::from_utf8_lossy(&self.content(node)?).into_owned();
                        links += 1;
                        if target.starts_with('/') {
                            return Err(Error::usage("a link leads out of the repository"));
                        } else if links > MAX_LINKS || target.len() > 4096 {
                            return Err(Error::usage("too many levels of links"));
                        }
                        pending.extend(target.rsplit('/').map(str::to_owned));
                    }
                    _ => trail.push((name, node)),
                }
            }
        }
        let names: Vec<&str> = trail.iter().map(|step| step.0.as_str()).collect();
        Ok((names.join("/"), current(&trail)))
    }
}
