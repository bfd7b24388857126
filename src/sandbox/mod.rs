//! The folder that scripts may read and write. No path or link leads out of it.

mod kept_files;

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cap_std::fs::{Dir, File, OpenOptions};

pub use kept_files::{Actual, KeptFiles, SuiteFiles};

use crate::fql::{Error, Result, Service};
use crate::{limits, platform, text};

/// How much is written between two looks at the deadline.
const STEP: usize = 4 * limits::MIB;
const READ_ONLY: &str = "filesystem is read-only (see --policy-fs-read-only)";

pub struct Sandbox {
    path: PathBuf,
    root: OnceLock<Dir>,
    read_only: bool,
}

#[derive(Clone, Copy, Default)]
pub struct WriteMode {
    pub append: bool,
    /// Fails if the file exists.
    pub exclusive: bool,
}

impl Service for Sandbox {}

impl Sandbox {
    /// The root is opened on first use.
    pub fn new(root: impl Into<PathBuf>, read_only: bool) -> Self {
        Self { path: root.into(), root: OnceLock::new(), read_only }
    }

    pub fn check_root(&self) -> io::Result<()> {
        self.root().map(drop)
    }

    /// Where another program, started in Lab's working folder, finds the file.
    pub fn full_path(&self, path: &str) -> PathBuf {
        self.path.join(path)
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        self.read_within(path, usize::MAX).map(Option::unwrap_or_default)
    }

    /// `None` if the file has more than `limit` bytes.
    pub fn read_within(&self, path: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let (mut file, size) = self.open(path, OpenOptions::new().read(true))?;
        text::read_within(&mut file, size, limit)
            .map_err(|error| Error::of_read(error, |error| failure("read", path, error)))
    }

    pub fn write(&self, path: &str, bytes: &[u8], mode: WriteMode) -> Result<()> {
        if self.read_only {
            return Err(Error::surroundings(READ_ONLY));
        }
        let mut options = OpenOptions::new();
        options.write(true).create(true).create_new(mode.exclusive);
        let (mut file, _) = self.open(path, options.append(mode.append).truncate(!mode.append))?;
        for (index, piece) in bytes.chunks(STEP).enumerate() {
            if index > 0 {
                limits::check()?;
            }
            file.write_all(piece).map_err(|error| failure("write", path, error))?;
        }
        Ok(())
    }

    fn root(&self) -> io::Result<&Dir> {
        if let Some(root) = self.root.get() {
            return Ok(root);
        }
        let root = Dir::open_ambient_dir(&self.path, cap_std::ambient_authority())?;
        Ok(self.root.get_or_init(|| root))
    }

    /// The file and its size. A pipe or a device could block past any deadline, so it is refused.
    fn open(&self, path: &str, options: &mut OpenOptions) -> Result<(File, usize)> {
        platform::never_block_on_open(options);
        let open = || {
            platform::check_names(Path::new(path))?;
            let root = self.root()?;
            let not_regular = || io::Error::other("not a regular file");
            let is_special = || root.metadata(path).is_ok_and(|metadata| !metadata.is_file());
            let file = (root.open_with(Path::new(path), options))
                .map_err(|error| if is_special() { not_regular() } else { error })?;
            let metadata = file.metadata()?;
            let size = usize::try_from(metadata.len()).unwrap_or(usize::MAX);
            if metadata.is_file() { Ok((file, size)) } else { Err(not_regular()) }
        };
        open().map_err(|error| failure("openat", path, error))
    }
}

fn failure(operation: &str, path: &str, error: io::Error) -> Error {
    // cap-std's own refusal is the one that does not come from the system.
    let escapes = error.kind() == ErrorKind::PermissionDenied && error.raw_os_error().is_none();
    let error = if escapes {
        Error::surroundings("path escapes from parent (paths are relative to --policy-fs-root)")
    } else {
        Error::script(platform::in_usual_words(error).to_string().to_lowercase())
    };
    error.context(format_args!("{operation} {}", text::abbreviate(path, 500)))
}
