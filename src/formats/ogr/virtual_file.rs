//! Files as GDAL sees them, which may lie inside a zip or in memory.
//!
//! SAFETY, for the whole file: the handle is open from `open` until the drop.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use gdal_sys as sys;

use crate::error::Result;

/// Its files go when it is dropped.
pub struct MemoryFolder(PathBuf);

impl MemoryFolder {
    pub fn new() -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        Self(format!("/vsimem/tilework/{}", MADE.fetch_add(1, Ordering::Relaxed)).into())
    }

    pub fn path_for(&self, path: &Path) -> PathBuf {
        self.0.join(path.file_name().unwrap_or_default())
    }

    pub fn save(self, folder: &Path) -> Result<()> {
        for name in gdal::vsi::read_dir(&self.0, false)? {
            let file = VirtualFile::open(&self.0.join(&name)).ok_or(io::Error::from(io::ErrorKind::NotFound))?;
            io::copy(&mut BufReader::with_capacity(1 << 20, file), &mut File::create(folder.join(name))?)?;
        }
        Ok(())
    }
}

impl Drop for MemoryFolder {
    fn drop(&mut self) {
        for name in gdal::vsi::read_dir(&self.0, false).unwrap_or_default() {
            gdal::vsi::unlink_mem_file(self.0.join(name)).ok();
        }
    }
}

pub struct VirtualFile(*mut sys::VSILFILE);

impl VirtualFile {
    pub fn open(path: &Path) -> Option<Self> {
        let name = CString::new(path.to_str()?).ok()?;
        let handle = unsafe { sys::VSIFOpenL(name.as_ptr(), c"rb".as_ptr()) };
        (!handle.is_null()).then(|| Self(handle))
    }

    /// The file beside `path` with this extension, in lower or upper case.
    pub fn beside(path: &Path, extension: &str) -> Option<Self> {
        [extension, &extension.to_uppercase()].into_iter().find_map(|it| Self::open(&path.with_extension(it)))
    }

    /// The `N` bytes at `offset`, if there are that many.
    pub fn bytes_at<const N: usize>(&mut self, offset: u64) -> Option<[u8; N]> {
        let (mut bytes, from_start) = ([0; N], 0);
        let is_there = unsafe { sys::VSIFSeekL(self.0, offset, from_start) } == 0;
        (is_there && self.read_exact(&mut bytes).is_ok()).then_some(bytes)
    }
}

impl Read for VirtualFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(unsafe { sys::VSIFReadL(buffer.as_mut_ptr().cast(), 1, buffer.len(), self.0) })
    }
}

impl Drop for VirtualFile {
    fn drop(&mut self) {
        unsafe { sys::VSIFCloseL(self.0) };
    }
}
