//! A file as GDAL sees it, which may lie inside a zip.
//!
//! SAFETY, for the whole file: the handle is open from `open` until the drop.

use std::ffi::CString;
use std::io::{self, Read};
use std::path::Path;

use gdal_sys as sys;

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
