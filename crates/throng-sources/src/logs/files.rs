//! Log files, and how far each has been read. A file is known by its first bytes, so renaming or compressing it
//! changes nothing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use throng_model::{Diagnostic, Exit};

use super::Reader;
use super::reader::unreadable;

const HEAD: u64 = 4096;
/// How much before the last position is read again, for requests that were waiting there.
const OVERLAP: u64 = 1 << 20;
const MOST_FILES: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Positions {
    files: Vec<Position>,
    pub(super) searches: BTreeMap<String, super::search::Position>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Position {
    head_length: usize,
    head: String,
    size_on_disk: u64,
    read: u64,
}

/// The files themselves and all in the folders, the oldest first.
pub fn find_files(paths: &[PathBuf], except: Option<&Path>) -> Result<Vec<PathBuf>, Diagnostic> {
    let mut pending = paths.to_vec();
    let mut found = Vec::new();
    while let Some(path) = pending.pop() {
        let failed = |error| unreadable(&path.display().to_string(), &error);
        let about = path.metadata().map_err(failed)?;
        if !about.is_dir() {
            found.push((about.modified().ok(), std::cmp::Reverse(path)));
        } else if except.is_none_or(|except| {
            throng_system::files::real(except).ok() != throng_system::files::real(&path).ok()
        }) {
            let entries = path
                .read_dir()
                .map_err(failed)?
                .flatten()
                .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
            let is_plain = |entry: &std::fs::DirEntry| {
                entry.path().is_file() || entry.file_type().is_ok_and(|kind| kind.is_dir())
            };
            pending.extend(entries.filter(is_plain).map(|entry| entry.path()));
        }
    }
    found.sort();
    Ok(found.into_iter().map(|(_, path)| path.0).collect())
}

pub(super) fn print_of(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..12])
}

fn head_of(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    input.take(HEAD).read_to_end(&mut head).map(|_| head)
}

/// With whether it was compressed.
fn decompressed<'a>(mut input: impl Read + 'a) -> io::Result<(Box<dyn Read + 'a>, bool)> {
    let head = head_of(&mut input)?;
    let whole = io::Cursor::new(head.clone()).chain(input);
    Ok(match head[..] {
        [0x1f, 0x8b, ..] => (Box::new(flate2::read::MultiGzDecoder::new(whole)), true),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => (
            Box::new(ruzstd::decoding::StreamingDecoder::new(whole).map_err(io::Error::other)?),
            true,
        ),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] | [0xfd, b'7', b'z', ..] | [b'P', b'K', 3, 4, ..] => {
            return Err(io::Error::other(
                "only gzip and zstd are read; unpack it into `throng harvest -`",
            ));
        }
        _ => (Box::new(whole), false),
    })
}

/// Tells how far into the file each read has come.
#[derive(Clone, Copy)]
struct Watched<'a>(&'a File, &'a dyn Fn(u64));

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        (self.1)(self.0.stream_position()?);
        Ok(read)
    }
}

impl Reader<'_> {
    /// All of a pipe.
    pub fn read_stream(&mut self, name: &str, input: impl Read) -> Result<(), Diagnostic> {
        self.read(name, decompressed(input).map_err(|error| unreadable(name, &error))?.0, 0)
            .map(drop)
    }

    /// What is new in a file.
    pub fn read_file(&mut self, path: &Path, positions: &mut Positions) -> Result<(), Diagnostic> {
        self.read_watched(path, positions, &|_| {})
    }

    /// As [`Self::read_file`]. `watch` is told how many of the bytes on disk have been passed.
    pub fn read_watched(
        &mut self,
        path: &Path,
        positions: &mut Positions,
        watch: &dyn Fn(u64),
    ) -> Result<(), Diagnostic> {
        let name = path.display().to_string();
        let failed = |error| Diagnostic { exit: Exit::Unparsable, ..unreadable(&name, &error) };
        let file = File::open(path).map_err(|error| unreadable(&name, &error))?;
        let about = file.metadata().map_err(failed)?;
        if !about.is_file() {
            return self.read_stream(&name, file);
        }
        let (mut input, is_compressed) = decompressed(Watched(&file, watch)).map_err(failed)?;
        let head = head_of(&mut input).map_err(failed)?;
        let encoding = self.encoding_name();
        let print = |head: &[u8]| print_of(&[encoding.as_bytes(), head].concat());
        let own = print(&head);
        let is_same = |known: &Position| match head.get(..known.head_length) {
            Some(start) if start.len() < head.len() => print(start) == known.head,
            start => start.is_some() && own == known.head,
        };
        let known = positions
            .files
            .iter()
            .rposition(|known| is_same(known) && (is_compressed || known.read <= about.len()));
        if head.is_empty()
            || known.is_some_and(|at| positions.files[at].size_on_disk == about.len())
        {
            return Ok(());
        }
        let done = known.map_or(0, |at| positions.files.remove(at).read);
        // An even start keeps UTF-16 in step.
        let start = done.saturating_sub(OVERLAP) & !1;
        let mut input: Box<dyn Read> = Box::new(io::Cursor::new(&head).chain(input));
        if is_compressed {
            io::copy(&mut input.by_ref().take(start), &mut io::sink()).map_err(failed)?;
        } else {
            (&file).seek(SeekFrom::Start(start)).map_err(failed)?;
            input = Box::new(Watched(&file, watch).take(about.len() - start));
        }
        let read = start + self.read(&name, input, done - start)?;
        positions.files.push(Position {
            head_length: head.len(),
            head: own,
            size_on_disk: about.len(),
            read,
        });
        positions.files.drain(..positions.files.len().saturating_sub(MOST_FILES));
        Ok(())
    }
}
