//! The objects of a pack, indexed and read in memory.

use std::collections::HashMap;
use std::path::PathBuf;

use gix::objs::Kind;
use gix::odb::pack::cache::DecodeEntry;
use gix::odb::pack::data::decode::entry::ResolvedBase;
use gix::odb::pack::data::{self, Entry};
use gix::zlib::Inflate;
use gix::{ObjectId, oid};

use super::{MAX_SIZE, describe, too_large};
use crate::error::{Error, Result};
use crate::limits::{self, MIB};

pub const HASH: gix::hash::Kind = gix::hash::Kind::Sha1;
/// Small objects stay decoded, up to this total: similar tests are long chains of deltas.
const CACHE_SIZE: usize = 32 * MIB;
const LARGEST_CACHED: usize = 256 * 1024;

pub struct Pack {
    file: data::File<Vec<u8>>,
    index: HashMap<ObjectId, Entry>,
    /// By the offset of the entry's data.
    cache: HashMap<u64, (Kind, Vec<u8>)>,
    cached_size: usize,
}

impl Pack {
    /// An object is found by the hash of its content, so a damaged one is never found.
    pub fn new(bytes: Vec<u8>) -> Result<Self> {
        let file = data::File::from_data(bytes, PathBuf::new(), HASH).map_err(describe)?;
        let file = file.with_alloc_limit_bytes(Some(MAX_SIZE));
        let mut pack = Self { file, index: HashMap::new(), cache: HashMap::new(), cached_size: 0 };
        let mut inflate = Inflate::default();
        let mut pending = pack.entries(&mut inflate)?;
        // A delta may come before its base, and then waits for the next round.
        while !pending.is_empty() {
            let count = pending.len();
            let mut last_error = None;
            for entry in std::mem::take(&mut pending) {
                limits::check()?;
                if let Err(error) = pack.add(&entry, &mut inflate) {
                    last_error = Some(error);
                    pending.push(entry);
                }
            }
            if let Some(error) = last_error
                && pending.len() == count
            {
                return Err(error);
            }
        }
        Ok(pack)
    }

    pub fn read(&self, id: &oid) -> Result<(Kind, Vec<u8>)> {
        let entry = self
            .index
            .get(id)
            .ok_or_else(|| Error::surroundings(format!("the server did not send {id}")))?;
        match self.cache.get(&entry.data_offset) {
            Some(object) => Ok(object.clone()),
            None => self.decode(entry, &mut Inflate::default()),
        }
    }

    /// Only inflating an entry shows where the next one starts.
    fn entries(&self, inflate: &mut Inflate) -> Result<Vec<Entry>> {
        let (mut entries, mut scratch, mut offset) =
            (Vec::new(), Vec::new(), data::header::SIZE as u64);
        for _ in 0..self.file.num_objects() {
            let entry = self.file.entry(offset).map_err(describe)?;
            if entry.decompressed_size > MAX_SIZE as u64 {
                return Err(too_large());
            }
            limits::check()?;
            scratch.resize(entry.decompressed_size as usize, 0);
            let length = self.file.decompress_entry(&entry, inflate, &mut scratch);
            offset = entry.data_offset + length.map_err(describe)? as u64;
            entries.push(entry);
        }
        Ok(entries)
    }

    fn add(&mut self, entry: &Entry, inflate: &mut Inflate) -> Result<()> {
        let (kind, mut bytes) = self.decode(entry, inflate)?;
        let id = gix::objs::compute_hash(HASH, kind, &bytes).map_err(describe)?;
        self.index.insert(id, entry.clone());
        if bytes.len() <= LARGEST_CACHED && self.cached_size < CACHE_SIZE {
            bytes.shrink_to_fit();
            self.cached_size += bytes.len();
            self.cache.insert(entry.data_offset, (kind, bytes));
        }
        Ok(())
    }

    fn decode(&self, entry: &Entry, inflate: &mut Inflate) -> Result<(Kind, Vec<u8>)> {
        let base =
            |id: &oid, _: &mut Vec<u8>| Ok(self.index.get(id).cloned().map(ResolvedBase::InPack));
        let mut bytes = Vec::new();
        let outcome =
            self.file.decode_entry(entry.clone(), &mut bytes, inflate, &base, &mut &*self);
        Ok((outcome.map_err(describe)?.kind, bytes))
    }
}

impl DecodeEntry for &Pack {
    fn put(&mut self, _: u32, _: u64, _: &[u8], _: Kind, _: usize) {}

    fn get(&mut self, _: u32, offset: u64, out: &mut Vec<u8>) -> Option<(Kind, usize)> {
        let (kind, bytes) = self.cache.get(&offset)?;
        out.clone_from(bytes);
        Some((*kind, 0))
    }
}
